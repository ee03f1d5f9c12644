#include "ops/shape/streamed_take.hpp"

#include <algorithm>
#include <numeric>

#include <shardwise/manipulation.hpp>

#include "ops/align.hpp"
#include "ops/shape/take.hpp"
#include "ops/unsplit.hpp"
#include "stream/streamed.hpp"
#include "stream/views.hpp"

namespace shardwise::ops {
namespace {

std::vector<stream::Run> runs_of(const Array& indices, std::int64_t extent) {
  std::vector<stream::Run> runs;
  for (std::int64_t index : unsplit(indices).to_vector<std::int64_t>()) {
    if (index < 0) index += extent;
    stream::Run* last = runs.empty() ? nullptr : &runs.back();
    if (last != nullptr && last->count == 1) last->step = index - last->start;
    if (last != nullptr && index == last->start + last->count * last->step) {
      ++last->count;
    } else {
      runs.push_back({0, index, 1, 1});
    }
  }
  return runs;
}

}  // namespace

Array streamed_take(const char* name, const Array& x, const Array& indices, int axis) {
  const stream::SourcePtr table = stream::own_source(x);
  if (arrays::is_recording() || (!table && !stream::is_streamed(indices))) return {};
  const arrays::Handle& from = arrays::peek(name, x);
  const arrays::Handle& picks = arrays::peek(name, indices);
  const int added = indices.ndim() - 1;
  core::Dims shape = from.shape;
  shape.erase(axis);
  for (int k = 0; k <= added; ++k) shape.insert(axis + k, picks.shape[k]);
  core::check_extents(name, shape);
  const bool is_spread = table && core::volume(shape) > std::max(table->limits.tile, 2 * x.size());
  if (indices.layout() == Layout::per_rank ||
      !(stream::is_streamed(x) || stream::is_streamed(indices) || is_spread)) {
    return {};
  }
  const arrays::Distribution cut =
      from.distribution.is_split()
          ? from.distribution.mapped([&](int own) { return own <= axis ? own : own + added; })
                .balanced(added < 0 ? 0 : core::axis_bit(axis), shape)
          : picks.distribution.mapped([&](int own) { return axis + own; });
  if (cut.is_split()) check_operand(name, indices, cut);

  if (core::volume(shape) == 0)
    return arrays::make_array(graph::allocate(x.device(), x.dtype(), cut.box(shape).extent), cut);

  // Only the entries that are named are read, unless they are all wanted several times over.
  if (table && table->is_lazy && !(is_spread && table->limits.may_hold(stream::bytes_of(*table)))) {
    const stream::SourcePtr flat =
        stream::spliced(name, {table}, axis, runs_of(indices, from.shape[axis]), table->dtype);
    return stream::make_streamed(added == 0 ? flat : stream::reshaped(flat, shape), cut);
  }
  std::vector<stream::Operand> operands = {{x, core::Dims(x.ndim())},
                                           {indices, core::Dims(indices.ndim())}};
  for (int own = 0; own < x.ndim(); ++own)
    operands[0].axes[own] = own < axis ? own : own == axis ? -1 : own + added;
  std::iota(operands[1].axes.begin(), operands[1].axes.end(), axis);
  const std::optional<stream::Space> space = stream::space_of(name, shape, operands);
  if (!space) return {};
  stream::Source taken = *stream::blockwise(
      *space, {.name = name,
               .compute = [=](arrays::Inputs in) { return take_checked(name, in[0], in[1], axis); },
               .dtype = x.dtype()});
  taken.is_lazy = taken.is_lazy || is_spread;
  return stream::make_streamed(std::make_shared<const stream::Source>(std::move(taken)), cut);
}

}  // namespace shardwise::ops
