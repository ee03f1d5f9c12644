#include <shardwise/creation.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "array/handle.hpp"
#include "array/primitive.hpp"
#include "core/text.hpp"
#include "ops/operands.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

using graph::NodePtr;
using program::Operation;

/// Where a new array goes, and which part of it this rank makes.
struct Destination {
  Destination(const char* name, const core::Dims& shape, const CreateOptions& options)
      : operation(name), device(options.device ? *options.device : default_device()) {
    core::check_extents(name, shape);
    if (options.split) distribution = arrays::Distribution::split(name, *options.split, shape);
    box = distribution.box(shape);
  }

  Destination(const char* name, const arrays::Handle& model, const CreateOptions& options)
      : operation(name),
        device(options.device.value_or(model.node->device)),
        distribution(model.distribution),
        box(distribution.box(model.shape)) {}

  NodePtr number(const Scalar& value, DType dtype) const {
    return graph::constant(device, dtype, {}, value);
  }
  NodePtr indices(int axis = 0) const {
    return graph::iota(device, box.offset[axis], box.extent[axis]);
  }
  /// The node depends on no array, so a transform sees a constant.
  Array finish(const NodePtr& node) const {
    const auto make = [node, cut = distribution](arrays::Inputs) {
      return arrays::make_array(node, cut);
    };
    return arrays::primitive(operation, arrays::Replay::captured, arrays::Inputs(), make,
                             arrays::zero_derivative);
  }

  const char* operation;
  Device device;
  arrays::Distribution distribution;
  core::Box box;
};

Array filled(const Destination& to, const Scalar& value, DType dtype) {
  return to.finish(
      graph::broadcast(ops::number_node(to.operation, value, dtype, to.device), to.box.extent));
}

Array filled(const char* name, const Shape& shape, const Scalar& value,
             const CreateOptions& options) {
  return filled({name, core::to_dims(shape), options}, value,
                core::dtype_or(options.dtype, core::default_type(value)));
}

Array filled_like(const char* name, const Array& x, const Scalar& value, CreateOptions options) {
  const arrays::Handle& model = arrays::peek(name, x);
  options.device = options.device.value_or(model.node->device);
  if (stream::is_streamed(x) && !options.split) {
    // Every rank must have all of an operand that is to stream beside `x`.
    options.dtype = core::dtype_or(options.dtype, model.node->dtype);
    stream::Source all =
        *stream::in_memory(arrays::peek(name, filled(name, x.shape(), value, options)).node);
    all.limits = stream::limits_of({&x, 1});
    all.is_lazy = true;
    return stream::make_streamed(stream::share(std::move(all)), model.distribution);
  }
  return filled(
      options.split ? Destination(name, model.shape, options) : Destination(name, model, options),
      value, core::dtype_or(options.dtype, model.node->dtype));
}

/// A long double has the 64 bits that any of these needs.
long double range_bound(const Scalar& number) {
  return std::visit(
      []<class T>(T value) -> long double {
        if constexpr (std::same_as<T, std::complex<double>>) {
          throw ArgumentError("arange: start, stop and step must be real numbers");
        } else {
          return static_cast<long double>(value);
        }
      },
      number.value());
}

std::int64_t range_length(long double start, long double stop, long double step, bool integers) {
  if (step == 0) throw ArgumentError("arange: the step cannot be 0");
  // NumPy rounds in double here, which decides whether 0.3 is in arange(0, 0.3, 0.1).
  const long double steps = integers ? (stop - start) / step
                                     : (static_cast<double>(stop) - static_cast<double>(start)) /
                                           static_cast<double>(step);
  if (!(steps < 0x1p62L)) {
    throw ArgumentError(
        fmt::format("arange: cannot count the steps of {} from {} to {}", step, start, stop));
  }
  return steps > 0 ? static_cast<std::int64_t>(std::ceil(steps)) : 0;
}

}  // namespace

Array detail::adopt_values(std::shared_ptr<void> values, std::size_t count, DType dtype,
                           const Shape& shape, const CreateOptions& options) {
  const core::Dims extents = core::to_dims(shape);
  if (std::cmp_not_equal(count, core::volume(extents))) {
    throw ArgumentError(fmt::format("array: shape {} takes {} values, but {} were given",
                                    core::to_text(extents), core::volume(extents), count));
  }
  const Destination to("array", extents, options);
  void* data = values.get();
  const NodePtr whole =
      graph::over(std::make_shared<graph::Buffer>(std::move(values), count * itemsize(dtype)), data,
                  Device::cpu(), dtype, extents, core::c_strides(extents));
  NodePtr mine = graph::cast(graph::slice(whole, to.box), core::dtype_or(options.dtype, dtype));
  // A shard does not keep the whole alive.
  if (to.box.extent != extents) mine = graph::evaluate(graph::copy(mine));
  return to.finish(graph::transfer(mine, to.device));
}

Array zeros(const Shape& shape, const CreateOptions& options) {
  return filled("zeros", shape, 0.0, options);
}

Array ones(const Shape& shape, const CreateOptions& options) {
  return filled("ones", shape, 1.0, options);
}

Array full(const Shape& shape, Scalar value, const CreateOptions& options) {
  return filled("full", shape, value, options);
}

Array zeros_like(const Array& x, const CreateOptions& options) {
  return filled_like("zeros_like", x, 0, options);
}

Array ones_like(const Array& x, const CreateOptions& options) {
  return filled_like("ones_like", x, 1, options);
}

Array full_like(const Array& x, Scalar value, const CreateOptions& options) {
  return filled_like("full_like", x, value, options);
}

Array eye(std::int64_t rows, const EyeOptions& form, const CreateOptions& options) {
  const std::int64_t columns = form.columns.value_or(rows);
  const Destination to("eye", {rows, columns}, options);
  const NodePtr row = graph::permute(to.indices(0), {0, -1});
  const NodePtr column = graph::iota(
      to.device, to.box.offset[1] - std::clamp(form.k, -rows, columns), to.box.extent[1]);
  return to.finish(graph::cast(graph::apply(Operation::equal, {row, column}),
                               core::dtype_or(options.dtype, float64)));
}

Array arange(Scalar stop, const CreateOptions& options) { return arange(0, stop, 1, options); }

Array arange(Scalar start, Scalar stop, const CreateOptions& options) {
  return arange(start, stop, 1, options);
}

Array arange(Scalar start, Scalar stop, Scalar step, const CreateOptions& options) {
  DType natural = int64;
  bool integers = true;
  for (const Scalar& bound : {start, stop, step}) {
    natural = promote_types(natural, core::default_type(bound));
    integers = integers && !core::is_inexact(core::default_type(bound));
  }
  const DType dtype = core::dtype_or(options.dtype, natural);
  const long double first = range_bound(start);
  const std::int64_t count = range_length(first, range_bound(stop), range_bound(step), integers);
  if (dtype == bool_ && count > 2) {
    throw ArgumentError(
        fmt::format("arange: a range of bools has at most 2 values, not {}", count));
  }
  const Destination to("arange", {count}, options);

  // As in NumPy, the step is the difference of the first two values once they have the dtype.
  const long double next = first + range_bound(step);
  const Scalar second =
      count < 2        ? start
      : !integers      ? Scalar(static_cast<double>(first) + static_cast<double>(range_bound(step)))
      : next < 0x1p63L ? Scalar(static_cast<std::int64_t>(next))
                       : Scalar(static_cast<std::uint64_t>(next));
  const DType working = core::is_half(dtype) ? float32
                        : dtype == bool_     ? int8
                                             : core::real_type(dtype);
  const auto value = [&](const Scalar& number) {
    return graph::cast(ops::number_node("arange", number, dtype, to.device), working);
  };
  const NodePtr origin = value(start);
  const NodePtr delta = graph::apply(Operation::subtract, {value(second), origin});
  const NodePtr offsets =
      graph::apply(Operation::multiply, {graph::cast(to.indices(), working), delta});
  return to.finish(graph::cast(graph::apply(Operation::add, {origin, offsets}), dtype));
}

Array linspace(double start, double stop, std::int64_t count, const CreateOptions& options) {
  return linspace(start, stop, count, {}, options);
}

Array linspace(double start, double stop, std::int64_t count, const LinspaceOptions& form,
               const CreateOptions& options) {
  const Destination to("linspace", {count}, options);
  const NodePtr index = to.indices();
  const auto intervals =
      static_cast<double>(std::max<std::int64_t>(count - (form.endpoint ? 1 : 0), 1));
  double step = (stop - start) / intervals;
  NodePtr values = graph::cast(index, float64);
  if (step == 0) {  // It may have underflowed, so divide the indices instead.
    values = graph::apply(Operation::divide, {values, to.number(intervals, float64)});
    step = stop - start;
  }
  values = graph::apply(Operation::multiply, {values, to.number(step, float64)});
  values = graph::apply(Operation::add, {values, to.number(start, float64)});
  if (count > 1 && form.endpoint) {
    const NodePtr is_last = graph::apply(Operation::equal, {index, to.number(count - 1, int64)});
    values = graph::apply(Operation::where, {is_last, to.number(stop, float64), values});
  }
  const DType dtype = core::dtype_or(options.dtype, float64);
  if (core::is_integer(dtype))
    values = graph::apply(Operation::floor_divide, {values, to.number(1, float64)});
  return to.finish(graph::cast(values, dtype));
}

}  // namespace shardwise
