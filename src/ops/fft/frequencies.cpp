#include <fmt/format.h>

#include <shardwise/elementwise.hpp>
#include <shardwise/error.hpp>
#include <shardwise/fft.hpp>
#include <shardwise/manipulation.hpp>

#include "array/handle.hpp"

namespace shardwise::fft {
namespace {

/// `count` frequencies, of which those from `first_negative` on lie below 0.
Array frequencies(const char* name, std::int64_t n, double d, std::int64_t count,
                  std::int64_t first_negative, const CreateOptions& options) {
  if (n < 1) throw ArgumentError(fmt::format("{}: n is {}, but must be 1 or more", name, n));
  const DType dtype = core::dtype_or(options.dtype, float64);
  if (!core::is_inexact(dtype)) {
    throw ArgumentError(
        fmt::format("{}: frequencies need a floating dtype, not {}", name, dtype_name(dtype)));
  }
  const Array k = arange(count, {.device = options.device, .split = options.split});
  return (where(k < first_negative, k, k - n) * (1 / (static_cast<double>(n) * d))).astype(dtype);
}

Array rolled_by_half(const char* name, Array x, const Axes& axes, int direction) {
  const core::Dims shape = arrays::peek(name, x).shape;
  const core::AxisMask chosen = core::resolve_axes(name, axes, shape.size());
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (core::has_axis(chosen, axis)) x = roll(x, direction * (shape[axis] / 2), axis);
  }
  return x;
}

}  // namespace

Array fftfreq(std::int64_t n, double d, const CreateOptions& options) {
  return frequencies("fftfreq", n, d, n, n - n / 2, options);
}

Array rfftfreq(std::int64_t n, double d, const CreateOptions& options) {
  return frequencies("rfftfreq", n, d, n / 2 + 1, n / 2 + 1, options);
}

Array fftshift(const Array& x, const Axes& axes) { return rolled_by_half("fftshift", x, axes, 1); }

Array ifftshift(const Array& x, const Axes& axes) {
  return rolled_by_half("ifftshift", x, axes, -1);
}

}  // namespace shardwise::fft
