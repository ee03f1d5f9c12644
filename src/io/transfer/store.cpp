#include "io/transfer/store.hpp"

#include <algorithm>

#include "io/transfer/block_writer.hpp"
#include "io/transfer/slab_sizes.hpp"
#include "io/transfer/tiling.hpp"

namespace shardwise::io {
namespace {

/// Calls `visit` with the place in the file of each run of `box`.
void for_each_extent(const Target& target, const core::Box& box,
                     core::FunctionRef<void(Extent)> visit) {
  const std::int64_t width = core::width_of(target.dtype);
  for_each_run(target.shape, box, [&](std::int64_t first, std::int64_t count) {
    visit({target.offset + first * width, count * width});
  });
}

/// Sets the disk to work on a box that has been written, so that the commit waits for less.
void start_syncing(const Descriptor& output, const Target& target, const core::Box& box) {
  if (run_length(target.shape, box) * core::width_of(target.dtype) < 4 * long_run_bytes) return;
  for_each_extent(target, box, [&](Extent extent) { output.start_sync(extent); });
}

void write_runs(const Descriptor& output, const Target& target, const core::Box& box,
                const std::byte* values) {
  for_each_extent(target, box, [&](Extent extent) {
    output.write(extent, values);
    values += extent.bytes;
  });
  start_syncing(output, target, box);
}

/// The shortest run, in elements, of any rank whose box is more than one. Nothing if none is.
std::optional<std::int64_t> shortest_broken_run(const Steps& steps, const Target& target,
                                                const Pieces& pieces) {
  std::optional<std::int64_t> shortest;
  for (int rank = 0; rank < steps.size(); ++rank) {
    const core::Box box = pieces.box_of(rank);
    if (is_empty(box)) continue;
    const std::int64_t run = run_length(target.shape, box);
    if (run < core::volume(box.extent)) shortest = std::min(run, shortest.value_or(run));
  }
  return shortest;
}

/// Streams out each rank's own box, or else a range of the region that is moved to it.
void stream_region(Steps& steps, const Target& target, const Pieces& pieces, bool is_moved,
                   std::optional<std::size_t> slab_bytes, Consumer put) {
  if (is_moved) {
    const std::int64_t moved =
        slab_or(slab_bytes, exchanged_slab_bytes(steps.group(), pieces.node->device));
    const Tiling tiles(pieces.region, shared_tile_size(steps, pieces.region, target.dtype, moved));
    return stream_moved(steps, pieces, tiles, steps.size(), put);
  }
  const std::int64_t most = slab_or(slab_bytes, usual_slab_bytes) / core::width_of(target.dtype);
  std::int64_t rounds = 0;
  for (int rank = 0; rank < steps.size(); ++rank) {
    rounds = std::max(rounds, Tiling(pieces.box_of(rank), most).count());
  }
  const core::Box own = pieces.box_of(steps.rank());
  stream_own(steps, pieces.node, own, Tiling(own, most), rounds, put);
}

class ContiguousSink final : public Sink {
 public:
  ContiguousSink(Target target, const Descriptor& output)
      : target_(std::move(target)), output_(output) {}

  void put(const core::Box& tile, const std::byte* values) override {
    write_runs(output_, target_, tile, values);
  }
  void sync() override { output_.sync(); }

 private:
  Target target_;
  const Descriptor& output_;
};

}  // namespace

std::unique_ptr<Sink> contiguous_sink(const Target& target, const Descriptor& output) {
  return std::make_unique<ContiguousSink>(target, output);
}

void store_contiguous(Steps& steps, const Target& target, const Pieces& pieces,
                      const Outlet& outlet) {
  const std::int64_t width = core::width_of(target.dtype);
  const std::int64_t region_run = run_length(target.shape, pieces.region);
  const std::int64_t long_run = std::min(
      std::min(long_run_bytes, slab_or(outlet.slab_bytes, usual_slab_bytes)) / width, region_run);
  const std::optional<std::int64_t> broken_run = shortest_broken_run(steps, target, pieces);
  const bool has_short_runs = broken_run && *broken_run < long_run;

  // On a local disk, ranks that take turns with long runs are not in each other's way.
  const bool may_share_blocks = broken_run && !has_short_runs && outlet.block_bytes <= page_bytes;
  if (region_run < core::volume(pieces.region.extent) || may_share_blocks) {
    const auto put = [&](const core::Box& tile, const std::byte* values) {
      if (values != nullptr)
        steps.attempt([&] { write_runs(outlet.output, target, tile, values); });
    };
    return stream_region(steps, target, pieces, has_short_runs, outlet.slab_bytes, put);
  }

  Extent whole;
  for_each_extent(target, pieces.region, [&](Extent extent) { whole = extent; });
  BlockWriter writer(outlet.output, whole, outlet.block_bytes);
  const auto put = [&](const core::Box& tile, const std::byte* values) {
    if (values == nullptr) return;
    steps.attempt([&] {
      for_each_extent(target, tile, [&](Extent extent) { writer.write(extent, values); });
      start_syncing(outlet.output, target, tile);
    });
  };
  stream_region(steps, target, pieces, broken_run.has_value(), outlet.slab_bytes, put);
  writer.finish(steps);
}

void store_collectively(Steps& steps, const Target& target, const Pieces& pieces,
                        const Outlet& outlet, Consumer write) {
  std::optional<std::size_t> slab_bytes = outlet.slab_bytes;
  // The gaps between ranks' slabs are about a slab, and some Open MPIs corrupt small ones.
  if (slab_bytes) slab_bytes = std::max<std::size_t>(*slab_bytes, 64 << 10);
  const auto put = [&](const core::Box& tile, const std::byte* values) {
    steps.agree();
    steps.attempt([&] {
      write(tile, values);
      start_syncing(outlet.output, target, tile);
    });
  };
  const bool is_moved = shortest_broken_run(steps, target, pieces).has_value();
  stream_region(steps, target, pieces, is_moved, slab_bytes, put);
}

void store_own_contiguous(Steps& steps, const Target& target, const graph::NodePtr& node,
                          const Outlet& outlet) {
  const core::Box box = core::whole_box(target.shape);
  const Tiling tiles(box,
                     slab_or(outlet.slab_bytes, usual_slab_bytes) / core::width_of(target.dtype));
  stream_own(steps, node, box, tiles, tiles.count(),
             [&](const core::Box& tile, const std::byte* values) {
               steps.attempt([&] { write_runs(outlet.output, target, tile, values); });
             });
}

}  // namespace shardwise::io
