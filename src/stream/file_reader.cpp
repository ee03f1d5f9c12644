#include "stream/file_reader.hpp"

#include <algorithm>
#include <mutex>

#include "core/tiling.hpp"

namespace shardwise::stream {
namespace {

// On parallel storage, a request costs about as much as this many elements do.
constexpr std::int64_t elements_a_request = 8192;
// Enough for a stencil across chunks that are one row high.
constexpr std::size_t usual_blocks = 3;

/// Takes from `rest` the part that `held` has of it, if that is all of it or its low end along one
/// axis. The part is empty otherwise.
core::Box take_held_end(core::Box& rest, const core::Box& held) {
  core::Box common = core::intersect(rest, held);
  const auto differs = [&](std::size_t axis) { return common.extent[axis] != rest.extent[axis]; };
  std::size_t cut = 0;
  int cuts = 0;
  for (std::size_t axis = 0; axis < rest.extent.size(); ++axis) {
    if (differs(axis) && ++cuts == 1) cut = axis;
  }
  if (cuts > 1 || core::is_empty(common) || common.offset != rest.offset)
    return core::no_box(rest.extent.size());
  rest.offset[cut] += common.extent[cut];
  rest.extent[cut] -= common.extent[cut];
  return common;
}

}  // namespace

double FileReader::effort(const core::Slice& slice) const {
  double requests = 1;
  double elements = 1;
  bool is_one_run = true;
  for (std::size_t axis = slice.size(); axis-- > 0;) {
    const core::Stride& along = slice[axis];
    if (layout_.chunks.empty()) {
      elements *= static_cast<double>(along.count);
      if (!is_one_run) requests *= static_cast<double>(along.count);
      is_one_run = is_one_run && along.count == layout_.shape[axis];
      continue;
    }
    const std::int64_t chunk = layout_.chunks[axis];
    const std::int64_t chunks = std::min(along.count, core::divide_up(span_of(along), chunk));
    requests *= static_cast<double>(chunks);
    elements *= static_cast<double>(layout_.has_divisible_chunks ? along.count : chunks * chunk);
  }
  const std::int64_t overhead =
      layout_.chunks.empty() ? std::min(elements_a_request, tile_ / 32) : 0;
  return elements + requests * static_cast<double>(overhead);
}

std::int64_t FileReader::scratch_bytes() const {
  if (!layout_.is_encoded || layout_.has_divisible_chunks) return 0;
  // The stored bytes, and the two buffers between a chain of codecs.
  return 3 * std::max(core::volume(layout_.chunks), tile_) * core::width_of(layout_.dtype);
}

void FileReader::begin_pass(const Allowance& allowance) { allowance_ = allowance; }

void FileReader::end_pass() {
  if (allowance_.keeps_all) return;
  blocks_.clear();
  kept_bytes_ = 0;
}

graph::NodePtr FileReader::part(const core::Slice& slice) {
  // HDF5 serves one thread at a time.
  static std::mutex reading;
  const std::lock_guard lock(reading);
  core::Box box;
  for (const core::Stride& along : slice) {
    if (along.step > 1) return read_in_pieces(slice);
    box.offset.push_back(along.start);
    box.extent.push_back(along.count);
  }
  std::vector<Block> pieces;
  core::Box rest = box;
  const auto take = [&](const Block& block) {
    const core::Box held = take_held_end(rest, block.box);
    if (core::is_empty(held)) return false;
    pieces.push_back({held, graph::slice(block.values, core::relative_to(held, block.box))});
    return true;
  };
  while (!core::is_empty(rest) && std::ranges::any_of(blocks_, take)) {
  }
  if (!core::is_empty(rest)) {
    const core::Box wide = widened(rest);
    keep({wide, read_in_pieces(core::slice_of(wide))});
    take(blocks_.front());
  }
  if (pieces.size() == 1) return pieces[0].values;
  graph::NodePtr joined = graph::allocate(Device::cpu(), layout_.dtype, box.extent);
  for (const Block& piece : pieces)
    graph::write(graph::slice(joined, core::relative_to(piece.box, box)), piece.values);
  return joined;
}

// The codecs hold the stored bytes of all the chunks of one read.
graph::NodePtr FileReader::read_in_pieces(const core::Slice& slice) {
  core::Box counted;
  core::Dims grain(slice.size(), 1);
  for (std::size_t axis = 0; axis < slice.size(); ++axis) {
    counted.offset.push_back(slice[axis].step == 1 ? slice[axis].start : 0);
    counted.extent.push_back(slice[axis].count);
    if (layout_.chunks.empty()) continue;
    grain[axis] = core::divide_up(layout_.chunks[axis], slice[axis].step);
  }
  // HDF5 keeps several kilobytes for each chunk that one read touches.
  constexpr std::int64_t most_chunks = 256;
  const core::Tiling pieces(
      counted, grain,
      layout_.chunks.empty()
          ? core::volume(counted.extent)
          : core::volume(grain) *
                std::clamp<std::int64_t>(tile_ / core::volume(layout_.chunks), 1, most_chunks));
  graph::NodePtr all = graph::allocate(Device::cpu(), layout_.dtype, counted.extent);
  for (std::int64_t number = 0; number < pieces.count(); ++number) {
    const core::Box box = core::relative_to(pieces[number], counted);
    core::Slice piece = slice;
    for (std::size_t axis = 0; axis < slice.size(); ++axis) {
      piece[axis].start += box.offset[axis] * piece[axis].step;
      piece[axis].count = box.extent[axis];
    }
    const graph::NodePtr place = pieces.count() == 1 ? all : graph::slice(all, box);
    const graph::NodePtr dense = graph::is_contiguous(*place)
                                     ? place
                                     : graph::allocate(Device::cpu(), layout_.dtype, box.extent);
    read(piece, dense->data);
    if (dense != place) graph::write(place, dense);
  }
  return all;
}

// Tiles come in C order, so only what lies ahead is added, from the last axis on.
core::Box FileReader::widened(const core::Box& box) const {
  std::int64_t most = allowance_.bytes / 2 / core::width_of(layout_.dtype);
  if (!allowance_.reads_on) {
    if (!layout_.is_encoded || layout_.has_divisible_chunks) return box;
    most = std::min(most, 2 * core::volume(box.extent));
  }
  core::Box wide = box;
  for (std::size_t axis = box.extent.size(); axis-- > 0;) {
    const std::int64_t end = box.offset[axis] + box.extent[axis];
    const std::int64_t to_grain =
        std::min(core::divide_up(end, grain_[axis]) * grain_[axis], layout_.shape[axis]) -
        box.offset[axis];
    // Whole tiles, unless the grain ends first.
    const std::int64_t times = std::max<std::int64_t>(most / core::volume(wide.extent), 1);
    const bool is_in_order = layout_.has_divisible_chunks && wide == box &&
                             to_grain > box.extent[axis] &&
                             std::ranges::all_of(box.extent.begin(), box.extent.begin() + axis,
                                                 [](std::int64_t extent) { return extent == 1; });
    if (is_in_order) return box;
    wide.extent[axis] = std::min(to_grain, times * box.extent[axis]);
  }
  return wide;
}

void FileReader::keep(Block block) {
  kept_bytes_ += static_cast<std::int64_t>(block.values->bytes());
  blocks_.push_front(std::move(block));
  const bool has_room = allowance_.keeps_all && kept_bytes_ <= allowance_.bytes;
  while (!has_room && blocks_.size() > 1 &&
         (blocks_.size() > usual_blocks || kept_bytes_ > allowance_.bytes / 2)) {
    kept_bytes_ -= static_cast<std::int64_t>(blocks_.back().values->bytes());
    blocks_.pop_back();
  }
}

SourcePtr file_source(std::shared_ptr<FileReader> file, const Limits& limits) {
  const FileReader::Layout& layout = file->layout();
  // The codecs' scratch memory follows from this, and may take an eighth of the budget.
  const std::int64_t decoded_at_once = limits.budget / 8 / 3 / core::width_of(layout.dtype);
  file->tile_ = layout.is_encoded ? std::min(limits.tile, decoded_at_once) : limits.tile;
  file->grain_ = layout.chunks;
  if (layout.chunks.empty()) {
    std::int64_t run = std::clamp<std::int64_t>(limits.tile / 32, 1, elements_a_request);
    file->grain_ = layout.shape;
    for (std::size_t axis = layout.shape.size(); axis-- > 0; run /= file->grain_[axis])
      file->grain_[axis] = std::clamp<std::int64_t>(run, 1, layout.shape[axis]);
  }
  const core::Dims grain = file->grain_;
  return share({.name = "read",
                .shape = layout.shape,
                .dtype = layout.dtype,
                .device = Device::cpu(),
                .grain = grain,
                .footprint = Footprint::triple,
                .file = std::move(file),
                .limits = limits,
                .is_lazy = true});
}

}  // namespace shardwise::stream
