#include "io/blocks.hpp"

#include <fmt/format.h>

#include "array/handle.hpp"
#include "core/text.hpp"
#include "io/transfer/coverage.hpp"
#include "io/transfer/words.hpp"

namespace shardwise::io {

core::Box box_within(const core::Dims& shape, const std::vector<std::int64_t>& offset,
                     const core::Dims& extents) {
  core::Box box{{offset.begin(), offset.end()}, extents};
  bool fits = offset.size() == shape.size() && extents.size() == shape.size();
  for (std::size_t i = 0; fits && i < shape.size(); ++i) {
    fits = offset[i] >= 0 && offset[i] <= shape[i] - extents[i];
  }
  if (!fits) {
    throw ArgumentError(fmt::format("an array of shape {} at offset {} does not lie within {}",
                                    core::to_text(extents), core::to_text(box.offset),
                                    core::to_text(shape)));
  }
  return box;
}

core::Box box_of_block(const Steps& steps, const Array& piece, const Block& block) {
  const arrays::Handle& handle = arrays::handle_of(steps.operation(), piece);
  if (handle.distribution.is_split()) {
    throw ArgumentError("the piece is a split array; give its local(), or use write() and read()");
  }
  const core::Dims shape = core::to_dims(block.global_shape);
  if (shape.empty()) throw ArgumentError("global_shape has no axes; give the whole grid's shape");
  core::check_extents(steps.operation(), shape);
  return box_within(shape, block.offset, handle.shape);
}

std::vector<core::Box> all_gather_boxes(Steps& steps, const core::Box& own) {
  Words words;
  words.put(own.offset);
  words.put(own.extent);
  std::vector<core::Box> boxes;
  for (std::string& text : steps.group().all_gather(words.text())) {
    Words other(std::move(text));
    boxes.push_back({other.take_dims(), other.take_dims()});
  }
  return boxes;
}

void require_exact_cover(Steps& steps, const core::Dims& shape,
                         const std::vector<core::Box>& boxes) {
  steps.together([&] {
    for (int rank = 0; rank < steps.rank(); ++rank) {
      const core::Box both = core::intersect(boxes[rank], boxes[steps.rank()]);
      if (is_empty(both)) continue;
      throw ArgumentError(fmt::format(
          "the blocks of ranks {} and {} overlap from index {} on; slice ghost cells off first",
          rank, steps.rank(), core::to_text(both.offset)));
    }
  });
  steps.together([&] {
    Coverage coverage;
    for (const core::Box& box : boxes) coverage.add(box);
    if (coverage.count() == core::volume(shape)) return;
    throw ArgumentError(fmt::format(
        "the blocks leave a gap: they hold {} of the {} elements of {}, and none holds index {}",
        coverage.count(), core::volume(shape), core::to_text(shape),
        core::to_text(coverage.first_gap(shape))));
  });
}

}  // namespace shardwise::io
