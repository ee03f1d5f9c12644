#include "ops/reduction/partials.hpp"

#include <limits>

namespace shardwise::ops {

graph::NodePtr dense_part_of(const graph::NodePtr& whole, std::int64_t offset, DType dtype,
                             const core::Dims& shape) {
  return graph::over(whole->buffer, whole->data + offset * core::width_of(whole->dtype),
                     whole->device, dtype, shape, core::c_strides(shape));
}

graph::Results room_for(const ReductionPlan& plan, DType dtype, std::size_t count) {
  graph::Results results;
  for (std::size_t k = 0; k < count; ++k) {
    results[k] = graph::allocate(plan.node()->device, dtype, plan.result_shape());
  }
  return results;
}

std::vector<Array> combined(const ReductionPlan& plan, Op op, DType result,
                            core::FunctionRef<std::vector<Array>()> find, double ddof) {
  if (!plan.spans_ranks()) return find();
  const core::Dims shape = plan.result_shape();
  const std::int64_t size = core::volume(shape);
  const graph::NodePtr all = plan.over_ranks(
      op, result,
      [&] {
        const std::vector<Array> own = find();
        const DType dtype = own[0].dtype();
        graph::NodePtr stack = graph::allocate(plan.node()->device, dtype, {std::ssize(own), size});
        for (std::int64_t k = 0; k < std::ssize(own); ++k) {
          graph::write(dense_part_of(stack, k * size, dtype, shape), node_in(own[k]));
        }
        return stack;
      },
      ddof);
  std::vector<Array> layers;
  for (std::int64_t k = 0; k < all->shape[0]; ++k) {
    layers.push_back(as_local(dense_part_of(all, k * size, all->dtype, shape)));
  }
  return layers;
}

std::vector<graph::Request> own_stats(const ReductionPlan& plan) {
  using program::Reducer;
  const graph::NodePtr& x = plan.node();
  const bool floats = core::is_float(x->dtype);
  const graph::NodePtr terms = graph::cast(x, plan.inexact_dtype());
  std::vector<graph::Request> requests = {
      {x, floats ? Reducer::nan_min : Reducer::min, room_for(plan, x->dtype, 1)},
      {x, floats ? Reducer::nan_max : Reducer::max, room_for(plan, x->dtype, 1)},
      {terms, Reducer::nan_sum, room_for(plan, float64, 2)},
      {terms, Reducer::nan_moments, room_for(plan, float64, 4)}};
  graph::reduce_together(plan.axes(), requests);
  return requests;
}

Array conjugated(const Array& z) { return core::is_complex(z.dtype()) ? conj(z) : z; }

Array parts_added(const Array& z) { return core::is_complex(z.dtype()) ? real(z) + imag(z) : z; }

Array inner_product(const Array& a, const Array& b) {
  return core::is_complex(a.dtype()) ? real(a) * real(b) + imag(a) * imag(b) : a * b;
}

Array nan_extreme_of(const Array& a, const Array& b, bool largest) {
  return where(isnan(a), b, where(isnan(b), a, largest ? maximum(a, b) : minimum(a, b)));
}

Array nan_extreme_over_ranks(const ReductionPlan& plan, bool largest,
                             core::FunctionRef<Array()> own) {
  if (!plan.spans_ranks()) return own();
  const double hindmost = (largest ? -1 : 1) * std::numeric_limits<double>::infinity();
  // The second layer is 0 wherever a rank has a number.
  const std::vector<Array> all =
      combined(plan, largest ? Op::max : Op::min, plan.node()->dtype, [&] {
        const Array found = own();
        const Array none = isnan(found);
        return std::vector{where(none, hindmost, found),
                           where(none, hindmost, 0).astype(found.dtype())};
      });
  return where(all[1] == 0, all[0], std::numeric_limits<double>::quiet_NaN());
}

}  // namespace shardwise::ops
