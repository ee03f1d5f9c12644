#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "array/handle.hpp"
#include "backend/kernels.hpp"
#include "collective/pieces.hpp"
#include "graph/capture.hpp"
#include "graph/perform.hpp"
#include "ops/fft/transform.hpp"

namespace shardwise::ops {
namespace {

namespace fourier = backend::fourier;
using graph::NodePtr;

/// The axes of `x` from the slowest in memory to the fastest.
core::Dims axes_by_stride(const graph::Node& x) {
  core::Dims order(x.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::int64_t axis) { return std::abs(x.strides[axis]); });
  return order;
}

/// Stored in C order, and cut or padded with zeros to `length`.
NodePtr dense_lines(NodePtr x, int axis, std::int64_t length, DType dtype) {
  const std::int64_t kept = std::min(x->shape[axis], length);
  x = graph::cast(graph::slice(x, collective::band(x->shape, axis, 0, kept)), dtype);
  if (kept == length) return graph::contiguous(x);
  core::Dims shape = x->shape;
  shape[axis] = length;
  NodePtr padded = graph::allocate(x->device, dtype, shape);
  graph::write(graph::slice(padded, collective::band(shape, axis, 0, kept)), x);
  graph::write(graph::slice(padded, collective::band(shape, axis, kept, length - kept)),
               graph::constant(x->device, dtype, {}, 0));
  return padded;
}

/// Dense lines along the last axis, for a device that transforms no others.
NodePtr prepared_lines(NodePtr lines, const AxisTransform& transform) {
  const bool to_real = transform.kind == FourierKind::complex_to_real;
  const std::int64_t alignment = core::width_of(spectrum_type(lines->dtype));
  // Under `jit`, memory from elsewhere may lie at another address in the next call.
  const bool aligned = reinterpret_cast<std::uintptr_t>(lines->data) % alignment == 0 &&
                       (graph::Capture::current() == nullptr || graph::is_unshared(lines));
  if (!aligned || (to_real && !graph::is_unshared(lines))) {
    lines = graph::evaluate(graph::copy(lines));
  }
  if (!to_real) return lines;
  // NumPy ignores the imaginary parts that no real signal has.
  const std::int64_t length = lines->shape.back();
  const bool has_nyquist = transform.n % 2 == 0;
  const NodePtr imaginary_parts = graph::over(
      lines->buffer, lines->data + alignment / 2, lines->device, core::real_type(lines->dtype),
      {lines->size() / length, has_nyquist ? 2 : 1}, {2 * length, 2 * (length - 1)});
  graph::write(imaginary_parts, graph::constant(lines->device, imaginary_parts->dtype, {}, 0));
  return lines;
}

NodePtr transform_node(NodePtr x, const AxisTransform& transform) {
  const Device device = x->device;
  const backend::Kernels& kernels = backend::kernels_of(device);
  const bool needs_dense = kernels.traits.transforms_dense_lines;
  const DType complex = spectrum_type(x->dtype);
  const DType real = core::real_type(complex);
  const DType from = transform.kind == FourierKind::real_to_complex ? real : complex;
  const DType to = transform.kind == FourierKind::complex_to_real ? real : complex;
  core::Dims shape = x->shape;
  shape[transform.axis] = fourier::output_length(transform.kind, transform.n);
  if (x->size() == 0) return graph::constant(device, to, shape, 0);

  // The result lies in memory as `x` does, unless the device needs dense lines.
  core::Dims order = axes_by_stride(*x);
  if (needs_dense)
    std::stable_partition(order.begin(), order.end(),
                          [&](auto axis) { return axis != transform.axis; });
  core::Dims back(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) back[order[i]] = static_cast<std::int64_t>(i);
  const auto axis = static_cast<int>(back[transform.axis]);
  x = graph::permute(x, order);
  x = dense_lines(std::move(x), axis, fourier::input_length(transform.kind, transform.n), from);
  if (needs_dense) x = prepared_lines(std::move(x), transform);

  shape = x->shape;
  shape[axis] = fourier::output_length(transform.kind, transform.n);
  const fourier::Transform lines = {.kind = transform.kind,
                                    .doubles = real == float64,
                                    .n = transform.n,
                                    .outer = core::volume_before(shape, axis),
                                    .inner = core::volume_after(shape, axis)};
  const bool in_place = from == to && graph::is_unshared(x) && x->buffer->size() == x->bytes() &&
                        !x->buffer->ever_borrowed();
  NodePtr y = in_place ? x : graph::allocate(device, to, shape);
  graph::perform({x}, {y},
                 [lines, &kernels, scale = transform.scale](graph::Addresses at) {
                   kernels.transform(lines, at[0], at[1], scale);
                 },
                 {.only_queues = false});
  y = graph::permute(y, back);
  if (!needs_dense || transform.scale == 1) return y;
  return graph::apply(program::Operation::multiply,
                      {y, graph::constant(device, to, {}, transform.scale)});
}

}  // namespace

DType spectrum_type(DType dtype) {
  return core::is_inexact(dtype) ? promote_types(dtype, complex64) : complex128;
}

Array transform_local_axis(Array x, const AxisTransform& transform) {
  NodePtr node = arrays::handle_of("fft", x).node;
  arrays::Distribution distribution = arrays::handle_of("fft", x).distribution;
  x = Array();
  node = transform_node(std::move(node), transform);
  distribution = distribution.balanced(core::axis_bit(transform.axis), node->shape);
  return arrays::make_array(std::move(node), std::move(distribution));
}

}  // namespace shardwise::ops
