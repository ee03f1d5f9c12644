#include "graph/reduce.hpp"

#include "graph/pass.hpp"
#include "graph/recipe.hpp"
#include "graph/regions.hpp"

namespace shardwise::graph {

namespace {

using program::Operation;
using program::Reducer;

bool takes_complex_terms(Reducer reducer) {
  return reducer == Reducer::product || reducer == Reducer::min || reducer == Reducer::max;
}

void add_request(Pass& pass, const Request& request) {
  Node& terms = *request.terms;
  int value = pass.value_of(terms);
  if (request.stores_terms && terms.recipe && terms.size() > 0) pass.keep(terms, value);
  if (core::is_half(terms.dtype)) value = pass.cast(value, float32);

  const auto add_part = [&](int part_value, int part) {
    const DType result = request.results[0]->dtype;
    program::Reduction reduction = {request.reducer, part_value,
                                    part < 0 ? result : core::real_type(result)};
    if (request.reducer == Reducer::binned_words) reduction.type = int64;
    for (std::size_t k = 0; k < request.results.size() && request.results[k]; ++k) {
      reduction.outputs[k] = pass.output(*request.results[k], part, request.divisor);
    }
    pass.reduce(reduction);
  };
  if (core::is_complex(terms.dtype) && !takes_complex_terms(request.reducer)) {
    add_part(pass.apply(Operation::real_part, value), 0);
    add_part(pass.apply(Operation::imag_part, value), 1);
  } else {
    add_part(value, -1);
  }
}

}  // namespace

core::Dims reduced_shape(core::Dims shape, core::AxisMask axes) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (core::has_axis(axes, axis)) shape[axis] = 1;
  }
  return shape;
}

std::int64_t term_count(const core::Dims& shape, core::AxisMask axes) {
  std::int64_t terms = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (core::has_axis(axes, axis)) terms *= shape[axis];
  }
  return terms;
}

void reduce_together(core::AxisMask axes, std::span<const Request> requests) {
  const auto lock = lock_graph();
  if (requests[0].results[0]->size() == 0) return;
  // Storing these may free nodes, so it cannot wait until the pass holds some.
  for (const Request& request : requests) store_for_reduction(request.terms);
  Pass pass(*requests[0].terms, axes);
  for (const Request& request : requests) add_request(pass, request);
  pass.run();
}

NodePtr reduce(const NodePtr& x, core::AxisMask axes, Reducer reducer, DType result,
               double divisor) {
  const Request request = {
      x, reducer, {allocate(x->device, result, reduced_shape(x->shape, axes))}, divisor};
  reduce_together(axes, {&request, 1});
  return request.results[0];
}

}  // namespace shardwise::graph
