#include "io/pending_writes.hpp"

#include <algorithm>

#include "io/tile_writer.hpp"
#include "io/transfer/slab_sizes.hpp"
#include "stream/pass.hpp"
#include "stream/views.hpp"

namespace shardwise::io {
namespace {

void within_an_edit(OpenFile& file, Steps& steps, Steps::Work store) {
  file.edit(
      steps, [] {}, [] {}, store);
}

class BackgroundWrite final : public PendingWrite {
 public:
  BackgroundWrite(OpenFile& file, Steps& steps, const Target& target)
      : PendingWrite(target.name),
        file_(file),
        tiles_(std::in_place, steps, file.writer(), target) {}

  TileWriter& tiles() { return tiles_.value(); }

  void complete(Steps& steps) override {
    within_an_edit(file_, steps, [&] { tiles().flush(steps); });
  }
  void cancel() noexcept override { tiles_.reset(); }

 private:
  OpenFile& file_;
  std::optional<TileWriter> tiles_;
};

/// In the host's memory, where nobody can change it. An array that is shared is not changed in
/// place, so only memory that is the caller's is copied now.
graph::NodePtr kept_on_host(const graph::NodePtr& values) {
  return graph::evaluate(graph::detach(graph::transfer(values, Device::cpu())));
}

bool has_long_runs(const Steps& steps, const Target& target, const Pieces& pieces) {
  if (!target.chunks.empty()) return false;
  const std::int64_t long_run = std::min(long_run_bytes / core::width_of(target.dtype),
                                         run_length(target.shape, pieces.region));
  for (int rank = 0; rank < steps.size(); ++rank) {
    const core::Box box = pieces.box_of(rank);
    const std::int64_t run = is_empty(box) ? long_run : run_length(target.shape, box);
    if (run < std::min(long_run, core::volume(box.extent))) return false;
  }
  return true;
}

/// A huge chunk that is stored as it is, within one file, is written in parts.
bool needs_whole_chunks(const OpenFile& file, const Target& target) {
  return !target.chunks.empty() &&
         (target.chunk_bytes() <= large_chunk_bytes || !target.codecs.empty() ||
          target.is_foreign || file.format().chunking == Chunking::into_files);
}

stream::Job::Cuts cuts_for(const OpenFile& file, const Target& target, const stream::Source& values,
                           const core::Dims& offset) {
  if (!needs_whole_chunks(file, target)) {
    const std::int64_t run =
        std::min(values.limits.tile / 32, long_run_bytes / core::width_of(target.dtype));
    return {.grain = Tiling(values.shape, std::max<std::int64_t>(run, 1)).step()};
  }
  stream::Job::Cuts cuts{target.chunks, offset};
  for (std::size_t axis = 0; axis < offset.size(); ++axis) cuts.origin[axis] %= target.chunks[axis];
  return cuts;
}

class StreamedWrite final : public PendingWrite,
                            public stream::Job,
                            public std::enable_shared_from_this<StreamedWrite> {
 public:
  StreamedWrite(OpenFile& file, const Target& target, const stream::SourcePtr& values,
                const core::Dims& offset)
      : PendingWrite(target.name),
        Job("write", stream::space_of(values), cuts_for(file, target, *values, offset),
            file.communicator()),
        file_(file),
        target_(target),
        offset_(offset) {}

  void complete(Steps& /*steps*/) override {
    const stream::JobPtr job = shared_from_this();
    stream::run_jobs({&job, 1});
  }

  void cancel() noexcept override {
    tiles_.reset();
    is_cancelled_ = true;
    // A pass that has begun still takes the parts of its members.
    if (!has_begun_) set_done();
  }

  // The tiles on their way to the file, and for chunks their encoded bytes and the codecs' buffers.
  std::int64_t bytes(const core::Dims& tile) const override {
    const std::int64_t copies =
        most_waiting + 1 + (target_.chunks.empty() ? 0 : tiles_an_exchange + 2);
    return copies * core::volume(tile) * core::width_of(target_.dtype);
  }

  bool needs_all_ranks() const override { return true; }

  void begin() override {
    has_begun_ = true;
    Steps steps = file_.steps("File::write");
    within_an_edit(file_, steps, [&] { tiles_.emplace(steps, file_.writer(), target_); });
    holds_back_ = tiles().sink().holds_back();
  }

  void add(const core::Box& tile, stream::Parts parts) override {
    core::Box place = tile;
    for (std::size_t axis = 0; axis < offset_.size(); ++axis) place.offset[axis] += offset_[axis];
    const graph::NodePtr dense = graph::contiguous(graph::transfer(parts[0], Device::cpu()));
    explaining_failures("File::write", file_.label(), [&] { tiles().wait(most_waiting - 1); });
    tiles().put(place, dense);
  }

  bool exchanges() const override { return holds_back_; }

  void exchange() override {
    if (holds_back_) flush();
  }

  void finish(const stream::Team& /*team*/) override {
    flush();
    tiles_.reset();
  }

  void abandon() override {
    if (!is_cancelled_) {
      Steps steps = file_.steps("File::write");
      file_.give_up(steps);
    }
    set_done();
  }

 private:
  static constexpr std::int64_t most_waiting = 2;

  TileWriter& tiles() { return tiles_.value(); }

  void flush() {
    Steps steps = file_.steps("File::write");
    within_an_edit(file_, steps, [&] { tiles().flush(steps); });
  }

  OpenFile& file_;
  Target target_;
  core::Dims offset_;
  std::optional<TileWriter> tiles_;
  bool holds_back_ = false;
  bool has_begun_ = false;
  bool is_cancelled_ = false;
};

}  // namespace

void store_in_background(OpenFile& file, Steps& steps, const Target& target, const Pieces& pieces) {
  const auto write = std::make_shared<BackgroundWrite>(file, steps, target);
  const std::int64_t slab = slab_or(file.access().transfer.slab_bytes, usual_slab_bytes);
  std::vector<core::Box> boxes;
  std::vector<graph::NodePtr> values;
  if (has_long_runs(steps, target, pieces)) {
    steps.attempt([&] {
      const core::Box own = pieces.box_of(steps.rank());
      const graph::NodePtr kept = kept_on_host(pieces.node);
      const Tiling tiles(own, slab / core::width_of(target.dtype));
      for (std::int64_t number = 0; number < tiles.count(); ++number)
        values.push_back(
            graph::slice(kept, core::relative_to(boxes.emplace_back(tiles[number]), own)));
    });
  } else {
    const core::Dims grain =
        target.chunks.empty() ? core::Dims(target.shape.size(), 1) : target.chunks;
    std::int64_t size = shared_tile_size(steps, pieces.region, target.dtype, slab);
    // All ranks encode, however few the chunks are.
    if (!target.chunks.empty())
      size = std::min(size, divide_up(core::volume(pieces.region.extent), steps.size()));
    const Tiling tiles(pieces.region, grain, size);
    const std::int64_t rounds = divide_up(tiles.count(), steps.size());
    for (std::int64_t round = 0; round < rounds; ++round) {
      const auto tile_of = [&](int rank) { return tiles[rank * rounds + round]; };
      const graph::NodePtr moved = steps.move([&] { return pieces.node; }, pieces.box_of, tile_of);
      if (moved->size() == 0) continue;
      boxes.push_back(tile_of(steps.rank()));
      steps.attempt([&] { values.push_back(kept_on_host(moved)); });
    }
  }
  steps.agree();
  TileWriter& tiles = write->tiles();
  tiles.sink().expect(steps, boxes);
  for (std::size_t k = 0; k < boxes.size(); ++k) tiles.put(boxes[k], std::move(values[k]));
  tiles.start_sync();
  file.add_pending(write);
}

void store_streamed(OpenFile& file, Steps& steps, const Target& target, stream::SourcePtr values,
                    core::Dims offset) {
  Target with_an_axis = target;
  if (target.shape.empty()) {
    with_an_axis.shape = {1};
    offset = {0};
    values = stream::permuted(values, {-1});
  }
  const auto write = std::make_shared<StreamedWrite>(file, with_an_axis, values, offset);
  file.add_pending(write);
  try {
    stream::submit(write);
  } catch (...) {
    if (!write->is_done()) file.give_up(steps);
    throw;
  }
}

}  // namespace shardwise::io
