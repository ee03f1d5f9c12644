#include "io/streamed_read.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "backend/cpu/memory.hpp"
#include "comm/settings.hpp"
#include "core/settings.hpp"
#include "io/hdf5/types.hpp"
#include "stream/file_reader.hpp"
#include "stream/views.hpp"

namespace shardwise::io {
namespace {

stream::FileReader::Layout layout_of(const StoredArray& array) {
  const EntryInfo& info = array.info();
  const core::Dims chunks = array.grain();
  const bool is_virtual = info.storage == Storage::virtual_;
  return {array.shape_in_file(), array.stored_dtype(), chunks,
          !chunks.empty() && (is_virtual || !info.filters.empty()), info.divisible_chunks};
}

class StoredReader final : public stream::FileReader {
 public:
  StoredReader(std::shared_ptr<const View> view, std::unique_ptr<StoredArray> array)
      : FileReader(layout_of(*array)), view_(std::move(view)), array_(std::move(array)) {
    array_->hold_files();
  }

  void verify(bool has_read_the_end) override {
    if (!has_read_the_end) return;
    guarded([&] { array_->verify(); });
    if (view_->is_unguarded) view_->require_unchanged();
  }

 private:
  void read(const core::Slice& slice, std::byte* values) override {
    guarded([&] { array_->read(slice, values); });
    if (layout().dtype == bool_) normalise_bools(values, core::volume(core::sliced_extents(slice)));
  }

  void guarded(core::FunctionRef<void()> work) const {
    const QuietHdf5 quiet;
    try {
      explaining_failures("read", view_->source.place.label, work);
    } catch (const FileError&) {
      // A half-changed file looks damaged, and the change is the true cause.
      if (view_->is_unguarded) view_->require_unchanged();
      throw;
    }
  }

  std::shared_ptr<const View> view_;
  std::unique_ptr<StoredArray> array_;
};

std::int64_t usual_tile(const Device& device) {
  if (device.platform() == Platform::gpu) return 1 << 22;
  // It stays in the cache of the cores that work on it.
  return std::int64_t{1 << 18} * std::bit_floor(std::min<unsigned>(backend::cpu_threads(), 8));
}

}  // namespace

stream::Limits agree_on_limits(Steps& steps, std::optional<std::int64_t> tile,
                               const Device& device) {
  std::array<std::int64_t, 3> own{};
  const comm::Piggyback least{own.data(), own.data(), own.size(), int64, Op::min};
  const auto choose = [&] {
    if (tile && (*tile < 1 || *tile > std::int64_t{1} << 40)) {
      throw ArgumentError(
          fmt::format("{}: a tile has 1 to 2^40 values, not {}", steps.operation(), *tile));
    }
    std::size_t share = backend::cpu::share_of_memory();
    if (device.platform() == Platform::gpu) share = std::min(share, device.memory());
    // The rest is for the page cache, MPI and the libraries.
    const std::optional<std::int64_t> chosen = core::memory_setting();
    own = {tile.value_or(usual_tile(device)),
           chosen.value_or(static_cast<std::int64_t>(share / 4 * 3)), chosen ? 0 : 1};
  };
  steps.group().prepare(steps.call(), choose, &least);
  return {own[0], own[1], comm::communicator_of(steps.group()), tile.has_value(), own[2] == 0};
}

stream::SourcePtr stored_source(std::shared_ptr<const View> view,
                                std::unique_ptr<StoredArray> array, const stream::Limits& limits) {
  const bool is_turned = array->info().fortran_order;
  stream::SourcePtr source = stream::file_source(
      std::make_shared<StoredReader>(std::move(view), std::move(array)), limits);
  if (!is_turned) return source;
  core::Dims axes;
  for (std::int64_t axis = std::ssize(source->shape); axis-- > 0;) axes.push_back(axis);
  return stream::permuted(source, axes);
}

}  // namespace shardwise::io
