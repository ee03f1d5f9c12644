#include <shardwise/fft.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <shardwise/creation.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/error.hpp>
#include <shardwise/manipulation.hpp>

#include "array/handle.hpp"
#include "array/primitive.hpp"
#include "backend/kernels.hpp"
#include "ops/arguments.hpp"
#include "ops/fft/transform.hpp"
#include "ops/range_along.hpp"
#include "stream/streamed.hpp"

namespace shardwise::fft {
namespace {

using ops::AxisTransform;
using ops::FourierKind;

/// What a call asks for, in one form.
struct Request {
  const char* name;
  FourierKind kind;  ///< Of the last axis listed.
  std::optional<std::vector<std::int64_t>> lengths;
  std::optional<std::vector<std::int64_t>> axes;
  Norm norm;
  bool keeps_at_minus_one;
  bool keep_split = true;
};

bool is_forward(FourierKind kind) {
  return kind == FourierKind::forward || kind == FourierKind::real_to_complex;
}

bool is_real(FourierKind kind) {
  return kind == FourierKind::real_to_complex || kind == FourierKind::complex_to_real;
}

double scale_of(const Request& request, std::int64_t n) {
  if (request.norm == Norm::ortho) return 1 / std::sqrt(static_cast<double>(n));
  const Norm divided = is_forward(request.kind) ? Norm::forward : Norm::backward;
  return request.norm == divided ? 1 / static_cast<double>(n) : 1;
}

std::vector<std::int64_t> axes_of(const Request& request, std::size_t ndim) {
  if (request.axes) return *request.axes;
  std::vector<std::int64_t> axes(request.lengths ? request.lengths->size() : ndim);
  std::iota(axes.begin(), axes.end(), -std::ssize(axes));
  return axes;
}

void check_request(const Request& request, const arrays::Handle& x, std::size_t axes) {
  const char* name = request.name;
  if (request.norm < Norm::backward || request.norm > Norm::forward) {
    throw ArgumentError(fmt::format("{}: {} is not a Norm", name, static_cast<int>(request.norm)));
  }
  if (request.lengths && request.lengths->size() != axes) {
    throw ArgumentError(fmt::format("{}: s has {} lengths, but there are {} axes to transform",
                                    name, request.lengths->size(), axes));
  }
  if (is_real(request.kind) && axes == 0) {
    throw ArgumentError(fmt::format("{}: it needs an axis to transform", name));
  }
  if (request.kind == FourierKind::real_to_complex && core::is_complex(x.node->dtype)) {
    throw ArgumentError(fmt::format("{}: it takes real numbers, but got {}; use {} or real", name,
                                    dtype_name(x.node->dtype), name[0] == 'r' ? name + 1 : "ifft"));
  }
}

/// In the order in which they run.
std::vector<AxisTransform> steps_of(const Request& request, const arrays::Handle& x) {
  const std::vector<std::int64_t> axes = axes_of(request, x.shape.size());
  check_request(request, x, axes.size());
  const FourierKind others =
      is_forward(request.kind) ? FourierKind::forward : FourierKind::backward;
  std::vector<AxisTransform> steps;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const FourierKind kind = i + 1 == axes.size() ? request.kind : others;
    const int axis = core::resolve_axis(request.name, axes[i], x.shape.size());
    std::int64_t n = x.shape[axis];
    if (!request.lengths) {
      if (kind == FourierKind::complex_to_real) n = 2 * (n - 1);
    } else if ((*request.lengths)[i] != -1 || !request.keeps_at_minus_one) {
      n = (*request.lengths)[i];
    }
    if (n < 1) {
      throw ArgumentError(fmt::format(
          "{}: the signal along axis {} would have the length {}, but it needs a point at least",
          request.name, axis, n));
    }
    steps.push_back({kind, axis, n, scale_of(request, n)});
  }
  if (request.kind != FourierKind::complex_to_real) std::ranges::reverse(steps);
  core::Dims shape = x.shape;
  for (const AxisTransform& step : steps) {
    shape[step.axis] = step.n;
    core::check_extents(request.name, shape);
  }
  return steps;
}

Array run_steps(const char* name, const Array& x, const std::vector<AxisTransform>& steps,
                bool keep_split) {
  const arrays::Handle& handle = arrays::handle_of(name, x);
  const auto require = [&] { backend::kernels_of(x.device()).require_transforms(name); };
  comm::Call call = comm::Call(name).with("shape", handle.shape).with("keep_split", keep_split);
  bool crosses_ranks = false;
  for (const AxisTransform& step : steps) {
    call.with("axis", step.axis).with("n", step.n).with("norm factor", step.scale);
    crosses_ranks = crosses_ranks || handle.distribution.cuts(step.axis);
  }
  crosses_ranks ? handle.distribution.group().prepare(call, require) : require();
  return steps.empty() ? x.copy() : ops::transform_axes(name, x, steps, keep_split);
}

Array recorded_steps(const char* name, const Array& x, const std::vector<AxisTransform>& steps,
                     bool keep_split);

/// No value if the work is better done in memory.
Array streamed_steps(const char* name, const Array& x, const std::vector<AxisTransform>& steps) {
  const arrays::Handle& handle = arrays::peek(name, x);
  core::Dims shape = handle.shape;
  core::AxisMask axes = 0;
  for (const AxisTransform& step : steps) {
    shape[step.axis] = backend::fourier::output_length(step.kind, step.n);
    axes |= core::axis_bit(step.axis);
  }
  return stream::along_axes(
      x, {name, shape, handle.distribution.balanced(axes, shape),
          [=](arrays::Inputs in) { return run_steps(name, in[0], steps, true); }, axes,
          stream::Footprint::triple});
}

/// Cut, or padded with zeros.
Array with_length(const Array& x, int axis, std::int64_t length) {
  std::vector<PadWidth> widths(x.ndim(), {0, 0});
  widths[axis].after = std::max<std::int64_t>(length - x.shape()[axis], 0);
  return pad(x, widths).slice(ops::range_along(axis, 0, length));
}

/// The matrix of a transform is symmetric, so the transpose of a step is much the same step.
Array transposed_step(const char* name, const Array& g, AxisTransform step) {
  if (step.kind != FourierKind::complex_to_real) {
    if (step.kind == FourierKind::real_to_complex) step.kind = FourierKind::forward;
    return recorded_steps(name, g, {step}, true);
  }
  step.kind = FourierKind::real_to_complex;
  // A frequency stands for its negative twin too, if it has one.
  Array k = arange(step.n / 2 + 1, {.device = g.device()});
  for (int axis = step.axis + 1; axis < g.ndim(); ++axis) k = expand_dims(k, -1);
  const Array spectrum = conj(recorded_steps(name, g, {step}, true));
  return where((k == 0) | (2 * k == step.n), spectrum, 2 * spectrum);
}

Array recorded_steps(const char* name, const Array& x, const std::vector<AxisTransform>& steps,
                     bool keep_split) {
  if (stream::is_streamed(x)) {
    if (Array y = streamed_steps(name, x, steps); y.has_value()) return y;
  }
  const auto rule = [name, steps](const arrays::Backward& back) {
    std::vector<std::int64_t> lengths;
    lengths.reserve(steps.size());
    core::Dims shape = arrays::peek(name, back.inputs[0]).shape;
    for (const AxisTransform& step : steps) {
      lengths.push_back(
          std::exchange(shape[step.axis], backend::fourier::output_length(step.kind, step.n)));
    }
    Array g = back.cotangent;
    for (std::size_t i = steps.size(); i-- > 0;) {
      g = with_length(transposed_step(name, g, steps[i]), steps[i].axis, lengths[i]);
    }
    return g;
  };
  return arrays::primitive(
      name, arrays::Replay::captured, {x},
      [=](arrays::Inputs in) { return run_steps(name, in[0], steps, keep_split); }, rule);
}

Array transformed(const Request& request, const Array& x) {
  const arrays::Handle& handle = arrays::peek(request.name, x);
  std::vector<AxisTransform> steps;
  ops::check_arguments(request.name, handle.distribution,
                       [&] { steps = steps_of(request, handle); });
  const Array y = recorded_steps(request.name, x, steps, request.keep_split);
  const bool stays_half =
      request.kind == FourierKind::complex_to_real && steps.size() == 1 && core::is_half(x.dtype());
  return stays_half ? y.astype(x.dtype()) : y;
}

Array transformed(const char* name, FourierKind kind, const Array& x, const Options& options) {
  Request request = {name, kind, {}, std::vector<std::int64_t>{options.axis}, options.norm, false};
  if (options.n) request.lengths = std::vector{*options.n};
  return transformed(request, x);
}

Array transformed(const char* name, FourierKind kind, const Array& x, const NdOptions& options) {
  return transformed(
      {name, kind, options.s, options.axes.listed(), options.norm, true, options.keep_split}, x);
}

Options with_opposite_norm(Options options) {
  if (options.norm == Norm::forward || options.norm == Norm::backward) {
    options.norm = options.norm == Norm::forward ? Norm::backward : Norm::forward;
  }
  return options;
}

}  // namespace

Array fft(const Array& x, const Options& options) {
  return transformed("fft", FourierKind::forward, x, options);
}

Array ifft(const Array& x, const Options& options) {
  return transformed("ifft", FourierKind::backward, x, options);
}

Array rfft(const Array& x, const Options& options) {
  return transformed("rfft", FourierKind::real_to_complex, x, options);
}

Array irfft(const Array& x, const Options& options) {
  return transformed("irfft", FourierKind::complex_to_real, x, options);
}

Array hfft(const Array& x, const Options& options) {
  return transformed("hfft", FourierKind::complex_to_real,
                     core::is_complex(x.dtype()) ? conj(x) : x, with_opposite_norm(options));
}

Array ihfft(const Array& x, const Options& options) {
  return conj(transformed("ihfft", FourierKind::real_to_complex, x, with_opposite_norm(options)));
}

Array fftn(const Array& x, const NdOptions& options) {
  return transformed("fftn", FourierKind::forward, x, options);
}

Array ifftn(const Array& x, const NdOptions& options) {
  return transformed("ifftn", FourierKind::backward, x, options);
}

Array rfftn(const Array& x, const NdOptions& options) {
  return transformed("rfftn", FourierKind::real_to_complex, x, options);
}

Array irfftn(const Array& x, const NdOptions& options) {
  return transformed("irfftn", FourierKind::complex_to_real, x, options);
}

}  // namespace shardwise::fft
