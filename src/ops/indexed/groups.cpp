// Counts, sums and means by label.

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include <shardwise/creation.hpp>
#include <shardwise/indexed.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "array/primitive.hpp"
#include "core/text.hpp"
#include "ops/align.hpp"
#include "ops/arguments.hpp"
#include "ops/dtypes.hpp"
#include "ops/indexed/combining.hpp"
#include "ops/reduction/sums.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

void check_labels(const char* name, const Array& labels, const Array& x, int axis) {
  ops::check_same_device(name, x.device(), labels.device());
  if (core::is_inexact(labels.dtype())) {
    throw ArgumentError(fmt::format(
        "{}: the labels are {}, but must be integers; unique_inverse numbers any values", name,
        dtype_name(labels.dtype())));
  }
  if (labels.shape() != Shape{x.shape()[axis]}) {
    throw ArgumentError(
        fmt::format("{}: the labels have shape {}, but axis {} of shape {} needs ({},)", name,
                    core::to_text(arrays::peek(name, labels).shape), axis,
                    core::to_text(arrays::peek(name, x).shape), x.shape()[axis]));
  }
}

/// One more than the greatest label. Throws ArgumentError unless all are from 0 to `limit - 1`.
std::int64_t groups_named(const char* name, const Array& labels, std::int64_t limit) {
  if (labels.size() == 0) return 0;
  // A negative one wraps round to a great number.
  const auto greatest = max(labels.astype(uint64)).item<std::uint64_t>();
  if (std::cmp_less(greatest, limit)) return static_cast<std::int64_t>(greatest) + 1;
  const auto as_signed = static_cast<std::int64_t>(greatest);
  if (as_signed < 0 && labels.dtype() != uint64)
    throw ArgumentError(fmt::format("{}: the label {} is negative", name, as_signed));
  throw ArgumentError(
      fmt::format("{}: the label {} is not from 0 to {}", name, greatest, limit - 1));
}

Array as_index(const Array& labels) {
  return labels.dtype() == int64 ? labels : labels.astype(int64);
}

/// Turns sums into results. It works on any part of them that has all the groups.
using Finish = std::function<Array(const Array&)>;

/// No value if the work cannot stream. `shape` and `cut` are those of the result.
Array streamed_sums(const char* name, const Array& index, const Array& x, int axis, DType dtype,
                    const core::Dims& shape, const arrays::Distribution& cut,
                    const Finish& finish) {
  const std::vector<stream::Operand> operands = {stream::broadcast(x, x.ndim()), {index, {axis}}};
  const auto add = [=](stream::State& state, arrays::Inputs in, const core::Box&) {
    state[0] = ops::combined_at(name, backend::Combine::add, state[0], in[1], in[0], axis, true);
  };
  const auto start = [=](arrays::Inputs in, const core::Box& tile) {
    core::Dims own = tile.extent;
    own[axis] = shape[axis];
    stream::State state = {zeros(core::to_shape(own), {dtype, in[0].device()})};
    evaluate(state);
    add(state, in, tile);
    return state;
  };
  stream::Fold sums{name, shape, operands[0].axes, start};
  sums.from[axis] = -1;
  if (finish)
    sums.finish = [finish](const stream::State& all) { return stream::State{finish(all[0])}; };
  // Reproducible sums are formed in the order of the labels, so each line must be in one tile.
  if (!ops::is_reproducible() || !core::is_inexact(dtype)) {
    sums.merge = [](const stream::State& a, const stream::State& b) {
      return stream::State{a[0] + b[0]};
    };
    sums.add = add;
  }
  core::Dims space = shape;
  space[axis] = index.size();
  const std::vector<Array> found = stream::fold(operands, space, std::move(sums), cut);
  return found.empty() ? Array() : found[0];
}

Array sums_by(const char* name, const Array& index, const Array& x, int axis, std::int64_t groups,
              DType dtype, const Finish& finish = {}) {
  core::Dims shape = arrays::peek(name, x).shape;
  shape[axis] = groups;
  const arrays::Distribution kept = arrays::peek(name, x).distribution.only(~core::axis_bit(axis));
  if (stream::is_streamed(x) || stream::is_streamed(index)) {
    if (Array sums = streamed_sums(name, index, x, axis, dtype, shape, kept, finish);
        sums.has_value())
      return sums;
  }
  const Array none =
      zeros(core::to_shape(shape),
            {dtype, x.device(), kept.is_split() ? std::optional(kept.to_split()) : std::nullopt});
  const Array sums = ops::combined_at(name, backend::Combine::add, none, index, x, axis);
  return finish ? finish(sums) : sums;
}

Array counts_by(const char* name, const Array& index, std::int64_t groups) {
  return sums_by(name, index, ones({1}, {int64, index.device()}), 0, groups, int64);
}

struct Grouping {
  Grouping(const char* operation, const Array& x, const Array& labels, std::int64_t count,
           int given_axis)
      : name(operation), groups(count) {
    const arrays::Distribution sharers = ops::leading_distribution(name, x, labels);
    ops::check_arguments(name, sharers, [&] {
      axis = core::resolve_axis(name, given_axis, x.ndim());
      check_labels(name, labels, x, axis);
      if (groups < 0)
        throw ArgumentError(fmt::format("{}: there cannot be {} groups", name, groups));
    });
    index = arrays::primitive(
        name, arrays::Replay::repeated, {labels},
        [operation, count, sharers](arrays::Inputs in) {
          ops::check_arguments(operation, sharers, [&] { groups_named(operation, in[0], count); });
          return as_index(in[0]);
        },
        arrays::zero_derivative);
  }

  const char* name;
  std::int64_t groups;
  int axis = 0;
  Array index;
};

}  // namespace

Array bincount(const Array& x, const BincountOptions& options) {
  constexpr const char* name = "bincount";
  const Array& weights = options.weights.has_value() ? options.weights : x;
  ops::check_arguments(name, ops::leading_distribution(name, x, weights), [&] {
    if (weights.ndim() != 1 || core::is_complex(weights.dtype()) || options.minlength < 0) {
      throw ArgumentError(
          "bincount: it takes real arrays of one axis, and a minlength of 0 or more");
    }
    check_labels(name, x, weights, 0);
  });
  const Array bins = arrays::primitive(
      name, arrays::Replay::never, {x},
      [least = options.minlength](arrays::Inputs in) {
        return zeros(
            {std::max(least, groups_named(name, in[0], std::numeric_limits<std::int64_t>::max()))},
            {bool_});
      },
      arrays::zero_derivative);
  return options.weights.has_value() ? sums_by(name, as_index(x), weights, 0, bins.size(), float64)
                                     : counts_by(name, as_index(x), bins.size());
}

Array group_sum(const Array& x, const Array& labels, std::int64_t groups,
                const IndexOptions& options) {
  const Grouping by("group_sum", x, labels, groups, options.axis);
  const DType own = x.dtype();
  if (core::is_inexact(own)) {
    return sums_by(by.name, by.index, x, by.axis, groups, promote_types(own, float64),
                   [own](const Array& sums) { return sums.astype(own); });
  }
  return sums_by(by.name, by.index, x, by.axis, groups, ops::accumulated_type(own));
}

Array group_mean(const Array& x, const Array& labels, std::int64_t groups,
                 const IndexOptions& options) {
  const Grouping by("group_mean", x, labels, groups, options.axis);
  Array counts = arrays::in_memory(by.name, counts_by(by.name, by.index, groups));
  while (counts.ndim() < x.ndim() - by.axis) counts = expand_dims(counts, -1);
  const DType dtype = ops::mean_type(x.dtype());
  return sums_by(by.name, by.index, x, by.axis, groups, promote_types(x.dtype(), float64),
                 [=](const Array& sums) { return (sums / counts).astype(dtype); });
}

}  // namespace shardwise
