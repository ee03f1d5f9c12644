// Picking entries by index, and its derivative, which adds them back.

#include "ops/shape/take.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include <shardwise/creation.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "array/handle.hpp"
#include "array/primitive.hpp"
#include "collective/line.hpp"
#include "core/text.hpp"
#include "ops/align.hpp"
#include "ops/arguments.hpp"
#include "ops/collective/blocks.hpp"
#include "ops/dtypes.hpp"
#include "ops/shape/picking.hpp"
#include "ops/shape/routing.hpp"
#include "ops/shape/streamed_take.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

using arrays::Distribution;

/// What a take and its derivative share.
struct Taking {
  const char* name;
  core::Dims shape;  ///< These two are of the array that is taken from.
  Distribution distribution;
  int axis;
  bool distinct = false;  ///< No index comes twice.
};

/// How the indices and the result are laid out.
struct TakePlan {
  TakePlan(const Taking& taking, const arrays::Handle& indices)
      : end(taking.axis + static_cast<int>(indices.shape.size())), shape(taking.shape) {
    shape.erase(taking.axis);
    for (std::size_t i = 0; i < indices.shape.size(); ++i) {
      shape.insert(taking.axis + i, indices.shape[i]);
    }
    core::check_extents(taking.name, shape);
    const Distribution& source = taking.distribution;
    const Distribution& given = indices.distribution;
    if (!source.is_split()) {
      result = given.layout() == Layout::local
                   ? source
                   : given.mapped([&](int axis) { return taking.axis + axis; });
      index = indices.node;
      return;
    }
    // The ranks that cut the axis cut one axis of the indices instead.
    const int shared = taking.axis + (given.is_split() ? given.first_axis() : 0);
    result = source.mapped([&](int axis) {
      return axis < taking.axis    ? axis
             : axis == taking.axis ? shared
                                   : axis - 1 + end - taking.axis;
    });
    Distribution of_indices;
    if (source.cuts(taking.axis)) {
      result = result.balanced(core::axis_bit(shared), shape);
      of_indices =
          result.mapped([&](int axis) { return axis == shared ? axis - taking.axis : -1; });
    }
    ops::check_operand(taking.name, indices, source);
    index = ops::moved(taking.name, indices, of_indices);
  }

  graph::NodePtr dense_index() const {
    return graph::reshape(graph::contiguous(index), {index->size()});
  }

  /// Makes this rank's arrays under the agreement, if rows are to travel, and then moves them.
  /// `model` has their dtype and device.
  template <class Prepare>
  void run(const Taking& taking, const graph::NodePtr& model, bool fetch, Prepare prepare) const {
    ops::Picked shard;
    graph::NodePtr picked;
    const auto set_up = [&] {
      std::tie(shard.rows, picked) = prepare();
      shard.index = dense_index();
    };
    if (!taking.distribution.cuts(taking.axis) ||
        taking.distribution.partition(taking.axis).parts() == 1) {
      set_up();
      if (fetch) return ops::copy_picked({picked}, shard);
      return taking.distinct ? ops::copy_picked(shard, {picked})
                             : ops::combine_picked(backend::Combine::add, shard, {picked});
    }
    comm::Call call(taking.name);
    result.describe(call.with("result shape", shape), "result axis", "result partition");
    const core::Dims fullest = result.largest_block(shape);
    const std::int64_t most = core::volume({fullest.begin() + taking.axis, fullest.begin() + end});
    collective::along_axis(
        call, {model, taking.distribution, taking.shape}, taking.axis,
        [&](const collective::Line& line) {
          line.attempt(set_up);
          ops::route_picked({line, shard.rows, shard.index, picked, most,
                             fetch ? std::nullopt : std::optional(backend::Combine::add)});
        });
  }

  int end;  ///< The axis of the result that follows those of the indices.
  core::Dims shape;
  Distribution result;
  graph::NodePtr index;
};

Array gathered(const Taking& taking, const Array& whole, const Array& indices) {
  const arrays::Handle& x = arrays::handle_of(taking.name, whole);
  const TakePlan plan(taking, arrays::handle_of(taking.name, indices));
  const graph::NodePtr source = plan.result.is_split() && !x.distribution.is_split()
                                    ? ops::on_every_rank(taking.name, x, plan.result)
                                    : x.node;
  graph::NodePtr result;
  plan.run(taking, source, true, [&] {
    result = graph::allocate(source->device, source->dtype, plan.result.box(plan.shape).extent);
    return std::pair(ops::as_rows(source, taking.axis, taking.axis + 1),
                     ops::as_rows(result, taking.axis, plan.end));
  });
  return arrays::make_array(std::move(result), plan.result);
}

/// Of an unsplit array, each rank makes its share of the sum.
Array scattered(const Taking& taking, const Array& entries, const Array& indices) {
  const arrays::Handle& given = arrays::handle_of(taking.name, entries);
  const TakePlan plan(taking, arrays::handle_of(taking.name, indices));
  const DType dtype = given.node->dtype;
  const DType working = ops::summed_as(dtype);
  const graph::NodePtr own = ops::aligned(taking.name, given, plan.result, plan.shape);
  graph::NodePtr total;
  plan.run(taking, own, false, [&] {
    total = graph::evaluate(
        graph::constant(own->device, working, taking.distribution.box(taking.shape).extent, 0));
    return std::pair(ops::as_rows(total, taking.axis, taking.axis + 1),
                     ops::as_rows(graph::cast(own, working), taking.axis, plan.end));
  });
  const Distribution& from = plan.result.is_split() ? plan.result : given.distribution;
  const bool shared = !taking.distribution.is_split() && from.layout() != Layout::local;
  if (!shared) return arrays::make_array(graph::cast(total, dtype), taking.distribution);
  const Array share =
      arrays::make_array(graph::cast(total, dtype), Distribution::per_rank(from.communicator()));
  return from.replicas() == 1 ? share : share / from.replicas();
}

Array taken(const char* name, const Array& x, const Array& indices, int axis, bool distinct);

Array take_derivative(const Taking& taking, const arrays::Backward& back) {
  const Array total = arrays::primitive(
      taking.name, arrays::Replay::repeated, {back.cotangent, back.inputs[1]},
      [taking](arrays::Inputs in) { return scattered(taking, in[0], in[1]); },
      [taking](const arrays::Backward& again) {
        const Array& indices = again.inputs[1];
        if (again.inputs[0].layout() != Layout::split || taking.distribution.is_split()) {
          return taken(taking.name, again.cotangent, indices, taking.axis, taking.distinct);
        }
        const Array own =
            taken(taking.name, again.cotangent, indices.local(), taking.axis, taking.distinct);
        const Distribution& cut = arrays::peek(taking.name, again.inputs[0]).distribution;
        return ops::summed_over_replicas(taking.name, own, cut) / cut.replicas();
      });
  const bool partial = !taking.distribution.is_split() && back.result.layout() == Layout::split;
  return partial && !back.may_share ? total.communicator().all_reduce(total) : total;
}

/// The indices are int64 and in range, and have an axis if `axis` is split.
Array taken(const char* name, const Array& x, const Array& indices, int axis, bool distinct) {
  if (Array lazy = ops::streamed_take(name, x, indices, axis); lazy.has_value()) return lazy;
  const arrays::Handle& handle = arrays::peek(name, x);
  const Taking taking = {name, handle.shape, handle.distribution, axis, distinct};
  return arrays::primitive(
      name, handle.distribution.cuts(axis) ? arrays::Replay::repeated : arrays::Replay::captured,
      {x, indices}, [taking](arrays::Inputs in) { return gathered(taking, in[0], in[1]); },
      [taking](const arrays::Backward& back) { return take_derivative(taking, back); });
}

template <class Integer>
void check_range(const char* name, const Array& indices, int axis, std::int64_t extent) {
  // One pass does for indices that are not negative, since those wrap round to great numbers.
  if (std::cmp_less(max(indices.astype(uint64)).item<std::uint64_t>(), extent)) return;
  const auto least = min(indices).item<Integer>();
  const auto wrong = std::cmp_less(least, -extent) ? least : max(indices).item<Integer>();
  if (std::cmp_greater_equal(wrong, -extent) && std::cmp_less(wrong, extent)) return;
  throw ArgumentError({Cause::index},
                      fmt::format("{}: index {} is out of range for axis {}, of extent {}", name,
                                  wrong, axis, extent));
}

/// Checks all that can be told without values, and resolves the axis.
template <class MoreChecks>
int check_take(const char* name, const Array& x, const Array& indices, int axis, MoreChecks more) {
  const Distribution& own = arrays::peek(name, x).distribution;
  ops::check_arguments(name, own.is_split() ? own : arrays::peek(name, indices).distribution, [&] {
    ops::check_same_device(name, x.device(), indices.device());
    if (!core::is_integer(indices.dtype())) {
      throw ArgumentError({Cause::dtype},
                          fmt::format("{}: the indices are {}, but must be integers", name,
                                      dtype_name(indices.dtype())));
    }
    axis = core::resolve_axis(name, axis, x.ndim());
    more(axis);
  });
  return axis;
}

/// `take_along_axis` as a take from the flattened array, with `first` as its slowest axis.
Array taken_by_lines(const Array& x, const Array& indices, int axis, int first, bool distinct) {
  const Shape shape = x.shape();
  Array flat = where(indices < 0, indices + shape[axis], indices);
  std::vector<std::int64_t> strides(x.ndim());
  std::int64_t stride = 1;
  for (int other = x.ndim(); other-- > 0;) {
    if (other != first) strides[other] = std::exchange(stride, stride * shape[other]);
  }
  strides[first] = stride;
  flat = flat * strides[axis];
  for (int other = 0; other < x.ndim(); ++other) {
    if (other == axis || shape[other] == 1) continue;
    Array offsets = arange(shape[other], {.device = x.device()}) * strides[other];
    for (int after = other + 1; after < x.ndim(); ++after) offsets = expand_dims(offsets, -1);
    flat = flat + offsets;
  }
  return taken("take_along_axis", ravel(moveaxis(x, first, 0)), flat, 0, distinct);
}

}  // namespace

Array ops::checked_indices(const char* name, const Array& x, const Array& indices, int axis) {
  axis = check_take(name, x, indices, axis, [](int) {});
  const arrays::Handle& handle = arrays::peek(name, x);
  return arrays::primitive(
      name, arrays::Replay::repeated, {indices},
      [name, axis, extent = handle.shape[axis], cut = handle.distribution](arrays::Inputs in) {
        const Array& given = in[0];
        if (!stream::is_streamed(given))
          ops::try_memory_first(name, arrays::peek(name, given), int64);
        const auto check = [&] {
          if (given.size() == 0) return;
          given.dtype() == uint64 ? check_range<std::uint64_t>(name, given, axis, extent)
                                  : check_range<std::int64_t>(name, given, axis, extent);
        };
        ops::check_arguments(
            name, given.layout() == Layout::split ? arrays::peek(name, given).distribution : cut,
            check);
        return given.dtype() == int64 ? given : given.astype(int64);
      },
      arrays::zero_derivative);
}

Array ops::take_checked(const char* name, const Array& x, const Array& indices, int axis) {
  if (indices.ndim() > 0 || !arrays::peek(name, x).distribution.cuts(axis))
    return taken(name, x, indices, axis, false);
  return squeeze(taken(name, x, expand_dims(indices, 0), axis, true), axis);
}

Array take(const Array& x, const Array& indices, std::optional<int> axis) {
  if (!axis) return take(ravel(x), indices, 0);
  const Array valid = ops::checked_indices("take", x, indices, *axis);
  return ops::take_checked("take", x, valid, core::resolve_axis("take", *axis, x.ndim()));
}

Array take_along_axis(const Array& x, const Array& indices, int axis) {
  constexpr const char* name = "take_along_axis";
  const arrays::Handle& handle = arrays::peek(name, x);
  core::Dims shape = arrays::peek(name, indices).shape;
  axis = check_take(name, x, indices, axis, [&](int along) {
    bool fits = shape.size() == handle.shape.size();
    for (int other = 0; fits && other < x.ndim(); ++other) {
      if (other == along || handle.shape[other] == 1) continue;
      fits = shape[other] == 1 || shape[other] == handle.shape[other];
      shape[other] = handle.shape[other];
    }
    if (fits) return;
    throw ArgumentError(fmt::format(
        "{}: indices of shape {} do not fit shape {}; they need as many axes, and all but axis {} "
        "must broadcast",
        name, core::to_text(arrays::peek(name, indices).shape), core::to_text(handle.shape),
        along));
  });
  const Array valid = ops::checked_indices(name, x, indices, axis);
  core::Dims one_a_line = handle.shape;
  one_a_line[axis] = 1;
  const bool distinct = shape == one_a_line;

  const std::vector<int> split = core::axes_in(handle.distribution.axes());
  const auto crosses_ranks = [&](int cut) {
    return cut == axis || shape[cut] != handle.shape[cut];
  };
  if (split.empty() || std::ranges::any_of(split, crosses_ranks)) {
    return taken_by_lines(x, valid, axis, split.empty() ? 0 : split[0], distinct);
  }
  // Every line lies on one rank.

  const Array beside =
      redistribute(broadcast_to(valid, core::to_shape(shape)), handle.distribution.to_split());

  return ops::relabelled(name, taken_by_lines(x.local(), beside.local(), axis, 0, distinct),
                         handle.distribution);
}

}  // namespace shardwise
