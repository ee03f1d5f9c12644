#include "ops/linalg/streamed_linalg.hpp"

#include <algorithm>
#include <cmath>

#include <shardwise/elementwise.hpp>
#include <shardwise/linalg.hpp>
#include <shardwise/manipulation.hpp>

#include "core/tiling.hpp"
#include "ops/dtypes.hpp"
#include "ops/reduction/sums.hpp"
#include "stream/streamed.hpp"
#include "stream/views.hpp"

namespace shardwise::ops {
namespace {

using arrays::Distribution;

core::Dims product_shape_of(const Array& a, const Array& b) {
  core::Dims left = core::to_dims(a.shape());
  core::Dims right = core::to_dims(b.shape());
  left.back() = right[right.size() - 2] = 1;
  return core::broadcast_shapes("matmul", left, right);
}

/// The blocks behind some rows of a result that has `each` rows for a block.
stream::Requests blocks_of(const core::Dims& shape, std::int64_t height, std::int64_t count,
                           const core::Stride& rows, std::int64_t each) {
  stream::Requests requests;
  const std::int64_t last = std::min((rows.start + stream::span_of(rows) - 1) / each, count - 1);
  for (std::int64_t block = std::min(rows.start / each, last); block <= last; ++block) {
    const std::int64_t own = block + 1 < count ? height : shape[0] - block * height;
    requests.push_back({0, core::slice_of({{block * height, 0}, {own, shape[1]}})});
  }
  return requests;
}

bool has_short_lines(const Array& x, int axis) {
  return !stream::is_streamed(x) || stream::lines_fit_a_tile(x, core::axis_bit(axis));
}

/// The cuts of the rows of `a`, or else of the columns of `b`, and of their stacks.
Distribution product_distribution(const Array& a, const Array& b, int ndim) {
  const auto kept = [&](const Array& x, int contracted, const core::Dims& shape) {
    const arrays::Handle& handle = arrays::peek("matmul", x);
    return handle.distribution.mapped([&](int axis) {
      const int place = axis + ndim - x.ndim();
      return axis == contracted || handle.shape[axis] != shape[place] ? -1 : place;
    });
  };
  const core::Dims shape = product_shape_of(a, b);
  const Distribution of_a = kept(a, a.ndim() - 1, shape);
  return of_a.is_split() ? of_a : kept(b, b.ndim() - 2, shape);
}

/// Each tile of the result takes whole rows of `a` and whole columns of `b`.
Array by_whole_lines(const char* name, const Array& a, const Array& b) {
  const core::Dims shape = product_shape_of(a, b);
  std::vector<stream::Operand> operands = {stream::broadcast(a, shape.size()),
                                           stream::broadcast(b, shape.size())};
  operands[0].axes.back() = operands[1].axes[b.ndim() - 2] = -1;
  return stream::blockwise(
      operands,
      {name, shape, product_distribution(a, b, static_cast<int>(shape.size())),
       [](arrays::Inputs in) { return matmul(in[0], in[1]); }, 0, stream::Footprint::triple});
}

/// The products of bands of the contracted axis are added up. The tiles are those of a streamed
/// operand, so that other work on it can share the pass.
Array by_bands(const char* name, const Array& a, const Array& b) {
  const DType dtype = promote_types(a.dtype(), b.dtype());
  const DType working = summed_as(dtype);
  const DType wide = carried_type(dtype);
  stream::Fold bands{
      name,
      product_shape_of(a, b),
      {},
      [=](arrays::Inputs in, const core::Box&) {
        return stream::State{matmul(in[0].astype(working), in[1].astype(working)).astype(wide)};
      },
      [](const stream::State& x, const stream::State& y) { return stream::State{x[0] + y[0]}; },
      [=](const stream::State& x) { return stream::State{x[0].astype(dtype)}; }};
  const bool b_leads = stream::is_streamed(b) && (!stream::is_streamed(a) || b.size() >= a.size());
  bands.from = b_leads ? core::Dims{-1, 1} : core::Dims{0, -1};
  if (stream::is_streamed(a) && stream::is_streamed(b))
    bands.whole = core::axis_bit(b_leads ? 1 : 0);
  const std::vector<stream::Operand> operands = {{a, {b_leads ? -1 : 0, b_leads ? 0 : 1}},
                                                 {b, {b_leads ? 0 : 1, b_leads ? 1 : -1}}};
  const std::vector<Array> found = stream::fold(operands, core::to_dims((b_leads ? b : a).shape()),
                                                std::move(bands), product_distribution(a, b, 2));
  return found.empty() ? Array() : found[0];
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): a vector becomes a matrix, once for each operand
Array streamed_product(const char* name, const Array& a, const Array& b) {
  if (a.ndim() == 1 || b.ndim() == 1) {
    const bool of_a = a.ndim() == 1;
    const Array c = of_a ? streamed_product(name, expand_dims(a, 0), b)
                         : streamed_product(name, a, expand_dims(b, 1));
    return c.has_value() ? squeeze(c, of_a && b.ndim() > 1 ? -2 : -1) : c;
  }
  if (a.size() == 0 || b.size() == 0) return {};
  const std::array both = {a, b};
  const stream::Limits limits = stream::limits_of(both);
  const bool fits = stream::can_load(a) && stream::can_load(b);
  // Tiles of two large matrices would each be read many times, and keep BLAS from its speed.
  const core::Dims shape = product_shape_of(a, b);
  const std::int64_t narrower = std::min(shape.back(), shape[shape.size() - 2]);
  if (fits && narrower * narrower > limits.tile) return {};
  if (has_short_lines(a, a.ndim() - 1) && has_short_lines(b, b.ndim() - 2))
    return by_whole_lines(name, a, b);
  if (a.ndim() == 2 && b.ndim() == 2 && !is_reproducible() &&
      limits.may_hold(core::volume(shape) * core::width_of(complex128) / 2)) {
    return by_bands(name, a, b);
  }
  return fits ? Array() : by_whole_lines(name, a, b);
}

// A block and all the triangles are then about equally large. The height follows from the shape
// alone, as reproducible mode needs.
RowBlocks::RowBlocks(const char* name, const Array& a) : name_(name), a_(a) {
  constexpr std::int64_t least_ratio = 4;
  const std::int64_t rows = a.shape()[0];
  const std::int64_t columns = a.shape()[1];
  const auto balanced = static_cast<std::int64_t>(std::sqrt(static_cast<double>(a.size())));
  const std::int64_t grain = std::min(stream::own_source(a)->grain[0], 4 * balanced);
  height_ = std::max(least_ratio * columns, balanced);
  if (!is_reproducible()) height_ = core::divide_up(height_, grain) * grain;
  count_ = rows / height_;
}

Array RowBlocks::triangles() const {
  const stream::SourcePtr a = stream::own_source(a_);
  const std::int64_t columns = a->shape[1];
  const auto requests = [=, height = height_, count = count_](const core::Slice& slice) {
    return blocks_of(a->shape, height, count, slice[0], columns);
  };
  const auto make = [=, name = name_](core::Slice slice, stream::Parts parts) {
    std::vector<graph::NodePtr> triangles;
    for (const graph::NodePtr& block : parts) {
      triangles.push_back(
          arrays::handle_of(name, linalg::qr(arrays::make_array(block), linalg::QrMode::r).r).node);
    }
    slice[0].start %= columns;
    return stream::part_of(stream::side_by_side(triangles, 0, a->dtype), slice);
  };
  const stream::SourcePtr stacked = stream::share({name_,
                                                   {count_ * columns, columns},
                                                   a->dtype,
                                                   a->device,
                                                   {columns, columns},
                                                   stream::Footprint::triple,
                                                   {a},
                                                   requests,
                                                   make});
  const Array all = stream::make_streamed(
      stream::held(stacked, stream::sharers(arrays::peek(name_, a_).distribution, a->limits)), {});
  return arrays::make_array(arrays::values_of(name_, all));
}

Array RowBlocks::q_times(const Array& w) const {
  const stream::SourcePtr a = stream::own_source(a_);
  const std::int64_t columns = a->shape[1];
  const auto requests = [=, height = height_, count = count_](const core::Slice& slice) {
    return blocks_of(a->shape, height, count, slice[0], height);
  };
  const auto make = [=, name = name_, height = height_, count = count_](core::Slice slice,
                                                                        stream::Parts parts) {
    const std::int64_t first = std::min(slice[0].start / height, count - 1);
    std::vector<graph::NodePtr> products;
    for (const graph::NodePtr& block : parts) {
      const std::int64_t row = (first + std::ssize(products)) * columns;
      const Array product =
          matmul(linalg::qr(arrays::make_array(block)).q, w.slice({Range{row, row + columns}}));
      products.push_back(arrays::handle_of(name, product).node);
    }
    slice[0].start -= first * height;
    return stream::part_of(stream::side_by_side(products, 0, products[0]->dtype), slice);
  };
  const core::Dims shape = {a->shape[0], w.shape()[1]};
  return stream::make_streamed(
      stream::share({name_,
                     shape,
                     promote_types(a->dtype, w.dtype()),
                     a->device,
                     {height_, shape[1]},
                     stream::Footprint::triple,
                     {a},
                     requests,
                     make}),
      arrays::peek(name_, a_).distribution.balanced(core::axis_bit(1), shape));
}

}  // namespace shardwise::ops
