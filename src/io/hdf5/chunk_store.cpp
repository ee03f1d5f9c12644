#include "io/hdf5/chunk_store.hpp"

#include <algorithm>
#include <deque>

#include "io/hdf5/dataset.hpp"
#include "io/hdf5/filters.hpp"
#include "io/transfer/chunk_encoder.hpp"

namespace shardwise::io {
namespace {

using TargetOfRank = core::FunctionRef<const Target*(int rank)>;

/// Collective. Rank 0 enters all ranks' chunks in the index. `request` has the corner and the bytes
/// of each of this rank's, and the result says where they go.
core::Dims place_chunks(Steps& steps, Session* editor, TargetOfRank target_of,
                        const Words& request) {
  const std::vector<std::string> requests = steps.group().all_gather(request.text());

  Words answer;
  steps.on_root([&] {
    for (int rank = 0; rank < steps.size(); ++rank) {
      core::Dims offsets;
      Id dataset;
      for (Words asked(requests[rank]); !asked.at_end();) {
        if (!dataset.is_open()) {
          dataset = Id(H5Dopen2(editor->id(), target_of(rank)->name.c_str(), H5P_DEFAULT));
        }
        const core::Dims corner = asked.take_dims();
        offsets.push_back(editor->place_chunk(dataset, corner, asked.take()));
      }
      answer.put(offsets);
    }
    editor->overlay().flush();
  });
  answer = Words(steps.group().broadcast(answer.text(), 0));
  for (int rank = 0; rank < steps.rank(); ++rank) answer.take_dims();
  return answer.take_dims();
}

// Chunks that lie next to each other go out in one call.
void write_chunks(const Descriptor& output, const core::Dims& offsets,
                  std::span<const Bytes> chunks) {
  std::vector<ByteView> run;
  std::size_t first = 0;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    run.emplace_back(chunks[i]);
    if (i + 1 < chunks.size() && offsets[i + 1] == offsets[i] + std::ssize(run.back())) continue;
    output.write(offsets[first], run);
    run.clear();
    first = i + 1;
  }
}

/// Chunks that wait for their places in the file.
class EncodedChunks {
 public:
  void add(const Target& target, const core::Box& tile, const std::byte* values) {
    const Tiling parts(tile, target.chunks, 1);
    std::int64_t number = 0;
    for (Bytes& chunk :
         encode_chunks(target.codecs, target.chunks, target.fill, tile, values, parts)) {
      request_.put(parts[number++].offset);
      request_.put(std::ssize(chunk));
      chunks_.push_back(std::move(chunk));
    }
  }

  /// Collective.
  void store(Steps& steps, Session* editor, TargetOfRank target_of, const Descriptor& output) && {
    const core::Dims offsets = place_chunks(steps, editor, target_of, request_);
    steps.attempt([&] { write_chunks(output, offsets, chunks_); });
  }

 private:
  Words request_;
  std::vector<Bytes> chunks_;
};

/// One round: every rank encodes its tile, rank 0 places all the chunks, and each writes its own.
void put_chunks(Steps& steps, Session* editor, TargetOfRank target_of, const core::Box& tile,
                const std::byte* values, const Descriptor& output) {
  EncodedChunks chunks;
  steps.together([&] {
    if (values != nullptr) chunks.add(*target_of(steps.rank()), tile, values);
  });
  std::move(chunks).store(steps, editor, target_of, output);
}

class ChunkedSink final : public Sink {
 public:
  ChunkedSink(Target target, const Descriptor& output, std::function<Session*()> editor)
      : target_(std::move(target)), output_(output), editor_(std::move(editor)) {}

  bool takes(const core::Box& tile) const override {
    return !target_.is_foreign && whole_grains_in(tile, target_.chunks, target_.shape) == tile;
  }

  void put(const core::Box& tile, const std::byte* values) override {
    if (places_.empty()) return held_.add(target_, tile, values);
    const Tiling parts(tile, target_.chunks, 1);
    write_chunks(output_, places_.front(),
                 encode_chunks({}, target_.chunks, target_.fill, tile, values, parts));
    places_.pop_front();
  }

  void sync() override { output_.sync(); }

  bool holds_back() const override { return true; }

  // Without codecs the size of a chunk is known beforehand.
  void expect(Steps& steps, std::span<const core::Box> tiles) override {
    if (!target_.codecs.empty()) return;
    Words request;
    std::vector<std::int64_t> counts;
    for (const core::Box& tile : tiles) {
      if (!takes(tile)) continue;
      const Tiling parts(tile, target_.chunks, 1);
      for (std::int64_t number = 0; number < parts.count(); ++number) {
        request.put(parts[number].offset);
        request.put(target_.chunk_bytes());
      }
      counts.push_back(parts.count());
    }
    const core::Dims offsets = place_chunks(
        steps, editor_(), [&](int /*rank*/) { return &target_; }, request);
    const std::int64_t* next = offsets.begin();
    for (const std::int64_t count : counts) {
      places_.emplace_back(next, next + count);
      next += count;
    }
  }

  void flush(Steps& steps) override {
    std::exchange(held_, {}).store(
        steps, editor_(), [&](int /*rank*/) { return &target_; }, output_);
  }

 private:
  Target target_;
  const Descriptor& output_;
  std::function<Session*()> editor_;
  EncodedChunks held_;
  std::deque<core::Dims> places_;  // Of the chunks of each tile that is expected.
};

}  // namespace

std::unique_ptr<Sink> chunked_sink(const Target& target, const Descriptor& output,
                                   std::function<Session*()> editor) {
  return std::make_unique<ChunkedSink>(target, output, std::move(editor));
}

void store_chunked(Steps& steps, Session* editor, const Target& target, const Pieces& pieces,
                   const Outlet& outlet) {
  const std::int64_t slab = chunk_slab_bytes(steps, target.chunk_bytes(), outlet.slab_bytes);
  const core::Box inner = target.is_foreign
                              ? no_box(target.shape.size())
                              : whole_grains_in(pieces.region, target.chunks, target.shape);
  const Tiling tiles(inner, target.chunks, shared_tile_size(steps, inner, target.dtype, slab));
  const auto target_of = [&](int /*rank*/) { return &target; };
  stream_moved(steps, pieces, tiles, steps.size(),
               [&](const core::Box& tile, const std::byte* values) {
                 put_chunks(steps, editor, target_of, tile, values, outlet.output);
               });

  // The other chunks must be merged with what they hold already, which is left to HDF5.
  for (const core::Box& side : surround(pieces.region, inner)) {
    const Tiling parts(side, target.chunks, slab / core::width_of(target.dtype));
    stream_moved(steps, pieces, parts, 1, [&](const core::Box& part, const std::byte* values) {
      if (values == nullptr) return;
      steps.attempt([&] {
        Id dataset(H5Dopen2(editor->id(), target.name.c_str(), H5P_DEFAULT));
        const LentFilters filters(dataset);
        write_hyperslab(dataset, classify(Id(H5Dget_type(dataset))).in_memory, part, values);
        checked(H5Dclose(dataset.release()));  // This is when the filters run.
        throw_kept_cause();
        editor->overlay().flush();
      });
    });
  }
}

void store_chunked_per_rank(Steps& steps, Session* editor, const std::vector<Target>& targets,
                            const graph::NodePtr& node, const Outlet& outlet) {
  std::int64_t smallest_chunk = 0;
  for (const Target& target : targets) {
    if (target.chunks.empty()) continue;
    smallest_chunk =
        std::min(target.chunk_bytes(), smallest_chunk > 0 ? smallest_chunk : INT64_MAX);
  }
  if (smallest_chunk == 0) return;
  const std::int64_t slab = chunk_slab_bytes(steps, smallest_chunk, outlet.slab_bytes);
  const auto chunk_tiles = [&](const Target& target) {
    if (target.chunks.empty()) return Tiling(no_box(1), 1);
    return Tiling(core::whole_box(target.shape), target.chunks,
                  slab / core::width_of(target.dtype));
  };
  std::int64_t rounds = 0;
  for (const Target& target : targets) rounds = std::max(rounds, chunk_tiles(target).count());
  const Target& own = targets[steps.rank()];
  const auto target_of = [&](int rank) { return &targets[rank]; };
  stream_own(steps, node, core::whole_box(own.shape), chunk_tiles(own), rounds,
             [&](const core::Box& tile, const std::byte* values) {
               put_chunks(steps, editor, target_of, tile, values, outlet.output);
             });
}

}  // namespace shardwise::io
