#include "ops/reduction/sums.hpp"

#include <algorithm>
#include <utility>

#include <shardwise/reduction.hpp>

#include "comm/settings.hpp"
#include "core/tiling.hpp"
#include "ops/reduction/partials.hpp"
#include "program/host_accumulation.hpp"

namespace shardwise::ops {
namespace {

using graph::NodePtr;
using program::Reducer;

/// Sums that share a pass.
struct SumPass {
  core::AxisMask axes;
  std::vector<Summand> summands;

  core::Dims shape() const { return graph::reduced_shape(summands[0].terms->shape, axes); }
  /// How many real numbers one of the results has, and all of them.
  std::int64_t reals(const Summand& summand) const {
    return core::volume(shape()) * parts_of(summand);
  }
  std::int64_t reals() const { return core::volume(shape()) * parts(); }
  /// The same for one element of each.
  static std::int64_t parts_of(const Summand& summand) {
    return core::is_complex(summand.terms->dtype) ? 2 : 1;
  }
  std::int64_t parts() const {
    std::int64_t count = 0;
    for (const Summand& summand : summands) count += parts_of(summand);
    return count;
  }
};

DType in_double_precision(const Summand& summand) {
  return promote_types(summand.terms->dtype, float64);
}

/// How many real sums travel at once. Each takes its words twice, and their tags.
std::int64_t most_travelling() {
  return std::max<std::int64_t>(static_cast<std::int64_t>(comm::settings().scratch / 128), 1);
}

/// This rank's sums, end to end, in as many rows as `reducer` has results.
NodePtr own_sums(const SumPass& pass, Reducer reducer, DType dtype, std::int64_t rows) {
  const std::int64_t length = pass.reals();
  NodePtr all = graph::allocate(pass.summands[0].terms->device, dtype, {rows, length});
  std::int64_t offset = 0;
  std::vector<graph::Request> requests;
  for (const Summand& summand : pass.summands) {
    requests.push_back({summand.terms, reducer, {}, 1, summand.stores_terms});
    // Two words side by side take the room of a complex number.
    const DType element = core::is_complex(summand.terms->dtype) ? complex128 : dtype;
    for (std::int64_t row = 0; row < rows; ++row) {
      requests.back().results[row] =
          dense_part_of(all, row * length + offset, element, pass.shape());
    }
    offset += pass.reals(summand);
  }
  graph::reduce_together(pass.axes, requests);
  return all;
}

NodePtr merge_binned_sums(const ReductionPlan& plan, const SumPass& pass, DType result) {
  constexpr std::int64_t tag_mask = scalar::word_tags - 1;
  Array own;
  const NodePtr highest = plan.over_ranks(Op::max, result, [&] {
    own = as_local(own_sums(pass, Reducer::binned_words, int64, scalar::bin_words));
    return node_in((own & tag_mask).astype(int8));
  });
  const Array tags = as_local(highest).astype(int64);
  const NodePtr parts = plan.over_ranks(Op::sum, result, [&] {
    const Array words = std::exchange(own, {});
    return node_in(where((words & tag_mask) == tags, words & ~tag_mask, 0));
  });
  return graph::reduce(node_in(as_local(parts) | tags), core::axis_bit(0), Reducer::binned_total,
                       float64);
}

std::vector<NodePtr> sums_over_ranks(const ReductionPlan& plan, const SumPass& pass) {
  const DType result = pass.summands[0].result;
  const NodePtr totals = is_reproducible() ? merge_binned_sums(plan, pass, result)
                                           : plan.over_ranks(Op::sum, result, [&] {
                                               return own_sums(pass, Reducer::sum, float64, 1);
                                             });
  std::vector<NodePtr> results;
  std::int64_t offset = 0;
  for (const Summand& summand : pass.summands) {
    NodePtr reals = dense_part_of(totals, offset, float64, {pass.reals(summand)});
    // Part by part, as a reducer divides: an infinite part does not make the other NaN.
    if (summand.divisor != 1) reals = graph::evaluate(node_in(as_local(reals) / summand.divisor));
    results.push_back(graph::cast(
        dense_part_of(reals, 0, in_double_precision(summand), pass.shape()), summand.result));
    offset += pass.reals(summand);
  }
  return results;
}

/// Accumulators are much larger than their sums, so only some exist at a time.
std::vector<NodePtr> sums_in_slabs(const ReductionPlan& plan, const SumPass& whole) {
  const core::Dims shape = whole.shape();
  // Every rank takes as many steps, whatever the size of its own block.
  const core::Dims largest = plan.largest_result();
  std::vector<NodePtr> results;
  plan.prepare([&] {
    for (const Summand& summand : whole.summands) {
      results.push_back(graph::allocate(summand.terms->device, summand.result, shape));
    }
  });
  // Taking more than a sixteenth of a deferred node would store all of it.
  const core::Tiling slabs(
      largest, std::max<std::int64_t>(
                   std::min(most_travelling() / whole.parts(), core::volume(largest) / 16), 1));
  for (std::int64_t slab = 0; slab < slabs.count(); ++slab) {
    const core::Box box = core::intersect(slabs[slab], core::whole_box(shape));
    core::Box terms = box;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (core::has_axis(whole.axes, axis)) terms.extent[axis] = plan.node()->shape[axis];
    }
    SumPass part = whole;
    for (Summand& summand : part.summands) {
      summand.terms = graph::slice(summand.terms, terms);
      summand.stores_terms = false;
    }
    const std::vector<NodePtr> sums = sums_over_ranks(plan, part);
    for (std::size_t k = 0; k < sums.size(); ++k)
      graph::write(graph::slice(results[k], box), sums[k]);
  }
  return results;
}

}  // namespace

bool is_reproducible() { return comm::settings().reproducible; }

std::vector<NodePtr> float_sums(const ReductionPlan& plan, std::vector<Summand> summands) {
  const SumPass pass = {plan.axes(), std::move(summands)};
  if (plan.spans_ranks()) {
    if (is_reproducible() &&
        core::volume(plan.largest_result()) * pass.parts() > most_travelling()) {
      return sums_in_slabs(plan, pass);
    }
    return sums_over_ranks(plan, pass);
  }
  std::vector<graph::Request> requests;
  std::vector<NodePtr> results;
  for (const Summand& summand : pass.summands) {
    requests.push_back({summand.terms, is_reproducible() ? Reducer::binned_sum : Reducer::sum,
                        room_for(plan, summand.result, 1), summand.divisor, summand.stores_terms});
    results.push_back(requests.back().results[0]);
  }
  graph::reduce_together(plan.axes(), requests);
  return results;
}

}  // namespace shardwise::ops
