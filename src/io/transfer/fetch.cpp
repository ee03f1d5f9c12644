#include "io/transfer/fetch.hpp"

#include <algorithm>

#include "collective/exchange.hpp"
#include "core/dtype.hpp"
#include "io/hdf5/types.hpp"
#include "io/transfer/slab_sizes.hpp"
#include "io/transfer/staging.hpp"
#include "io/transfer/tiling.hpp"

namespace shardwise::io {
namespace {

// HDF5 keeps several kilobytes for each chunk that one read touches.
constexpr std::int64_t most_chunks_a_read = 256;

// Boxes here count from the slice's first element, except on axes with a step of 1, where they
// count as the file does. That way tiles end where chunks do.
class Fetcher {
 public:
  Fetcher(Steps& steps, const Stored& stored, const Fetch& plan, const graph::NodePtr& result)
      : steps_(steps),
        stored_(stored),
        plan_(plan),
        result_(result),
        width_(core::width_of(stored.dtype)),
        inflow_(result->device, stored.dtype) {
    for (std::size_t i = 0; i < plan.slice.size(); ++i) {
      const core::Stride& stride = plan.slice[i];
      whole_.offset.push_back(stride.step == 1 ? stride.start : 0);
      whole_.extent.push_back(stride.count);
      grain_.push_back(stored.chunks.empty() ? 1 : divide_up(stored.chunks[i], stride.step));
    }
    own_ = box_of(steps.rank());
    if (stored.is_encoded && plan.is_shared_out) {
      least_slab_ = slab_for_all_threads(steps.group(), core::volume(grain_) * width_);
    } else if (stored.is_encoded) {
      least_slab_ = slab_for_threads(backend::cpu_threads(), core::volume(grain_) * width_);
    }
  }

  void run() {
    if (plan_.is_shared_out && steps_.size() > 1 && !is_empty(whole_) && shares_are_entangled()) {
      read_and_exchange();
    } else {
      read_own_box();
    }
  }

 private:
  core::Box box_of(int rank) const {
    core::Box box = plan_.box_of(rank);
    for (std::size_t i = 0; i < grain_.size(); ++i) box.offset[i] += whole_.offset[i];
    return box;
  }

  // Whether ranks that each read their own box would read much of the others' too.
  bool shares_are_entangled() const {
    const std::int64_t long_run =
        std::min(long_run_bytes, slab_or(plan_.slab_bytes, long_run_bytes));
    if (core::volume(whole_.extent) * width_ <= long_run) return false;
    core::Box largest = box_of(0);
    for (int rank = 1; rank < steps_.size(); ++rank) {
      const core::Box box = box_of(rank);
      if (core::volume(box.extent) > core::volume(largest.extent)) largest = box;
    }
    if (stored_.chunks.empty()) {
      if (steps_.size() <= stored_.most_skipping_ranks) return false;
      const std::int64_t run = run_length(whole_.extent, largest);
      return run < core::volume(largest.extent) && run * width_ < long_run;
    }
    for (std::size_t i = 0; i < grain_.size(); ++i) {
      if (largest.extent[i] < std::min(whole_.extent[i], 2 * grain_[i])) return true;
    }
    return false;
  }

  // The elements of a tile.
  std::int64_t tile_size(std::int64_t usual_bytes) const {
    const std::int64_t slab =
        slab_or(plan_.slab_bytes, std::max(usual_bytes, least_slab_)) / width_;
    if (stored_.chunks.empty()) return slab;
    const std::int64_t chunk = core::volume(grain_);
    return std::clamp(slab, chunk, most_chunks_a_read * chunk);
  }

  core::Slice slice_of(const core::Box& tile) const {
    core::Slice slice = plan_.slice;
    for (std::size_t i = 0; i < slice.size(); ++i) {
      slice[i].start += (tile.offset[i] - whole_.offset[i]) * slice[i].step;
      slice[i].count = tile.extent[i];
    }
    return slice;
  }

  void read_tile(const core::Box& tile, core::FunctionRef<graph::NodePtr()> destination) {
    std::byte* values = nullptr;
    steps_.attempt([&] {
      if (!is_empty(tile)) values = inflow_.begin(destination());
    });
    if (stored_.is_collective) steps_.agree();
    steps_.attempt([&] {
      if (values != nullptr || stored_.is_collective) stored_.read(slice_of(tile), values);
      if (values == nullptr) return;
      if (stored_.dtype == bool_) normalise_bools(values, core::volume(tile.extent));
      inflow_.end();
    });
  }

  void read_own_box() {
    const std::int64_t most = tile_size(usual_slab_bytes);
    const Tiling tiles(own_, grain_, most);
    std::int64_t rounds = tiles.count();
    for (int rank = 0; stored_.is_collective && rank < steps_.size(); ++rank) {
      rounds = std::max(rounds, Tiling(box_of(rank), grain_, most).count());
    }
    for (std::int64_t round = 0; round < rounds; ++round) {
      const core::Box tile = tiles[round];
      read_tile(tile, [&] { return graph::slice(result_, core::relative_to(tile, own_)); });
    }
  }

  void read_and_exchange() {
    const std::int64_t most = tile_size(exchanged_slab_bytes(steps_.group(), result_->device));
    const Tiling bands(whole_, grain_, most * steps_.size());
    for (std::int64_t round = 0; round < bands.count(); ++round) {
      const auto tile_of = [&](int rank) {
        return share_of(bands[round], grain_, rank, steps_.size());
      };
      const core::Box tile = tile_of(steps_.rank());
      graph::NodePtr piece;
      steps_.attempt(
          [&] { piece = graph::allocate(result_->device, result_->dtype, tile.extent); });
      read_tile(tile, [&] { return piece; });

      collective::Exchange exchange(steps_.group(), result_->device);
      steps_.together([&] {
        collective::add_boxes(exchange, steps_.group(), piece, tile_of, result_,
                              [&](int rank) { return box_of(rank); });
        exchange.reserve();
      });
      exchange.run();
    }
  }

  Steps& steps_;
  const Stored& stored_;
  const Fetch& plan_;
  const graph::NodePtr& result_;
  std::int64_t width_;
  std::int64_t least_slab_ = 0;
  core::Box whole_;
  core::Box own_;
  core::Dims grain_;
  Inflow inflow_;
};

}  // namespace

void fetch(Steps& steps, const Stored& stored, const Fetch& plan, const graph::NodePtr& result) {
  Fetcher(steps, stored, plan, result).run();
}

}  // namespace shardwise::io
