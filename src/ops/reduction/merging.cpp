#include "ops/reduction/merging.hpp"

#include <limits>

#include <shardwise/creation.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "ops/reduction/partials.hpp"
#include "ops/reduction/sums.hpp"
#include "program/host_accumulation.hpp"
#include "stream/streamed.hpp"

namespace shardwise::ops {
namespace {

using program::Reducer;
using stream::State;

State results_of(const graph::Request& request) {
  State state;
  for (const graph::NodePtr& result : request.results) {
    if (result) state.push_back(as_local(result));
  }
  return state;
}

State reduced(const ReductionPlan& tile, const Array& terms, Reducer reducer, DType dtype,
              std::size_t count) {
  const graph::Request request = {node_in(terms), reducer, room_for(tile, dtype, count)};
  graph::reduce_together(tile.axes(), {&request, 1});
  return results_of(request);
}

// A sum and what rounding took from it, by Knuth's two-sum.
State added_exactly(const State& a, const State& b) {
  const Array total = a[0] + b[0];
  const Array of_b = total - a[0];
  return {total, (a[1] + b[1]) + ((a[0] - (total - of_b)) + (b[0] - of_b))};
}

// The words of accumulation.hpp. A low word passes its carry on, so that any number of tiles fit.
State added_words(const State& a, const State& b) {
  constexpr std::int64_t tag_mask = scalar::word_tags - 1;
  State words(scalar::bin_words);
  for (int k = 0; k < scalar::bin_words; ++k) {
    const Array tag = maximum(a[k] & tag_mask, b[k] & tag_mask);
    const auto part = [&](const Array& word) {
      return where((word & tag_mask) == tag, word & ~tag_mask, 0);
    };
    words[k] = (part(a[k]) + part(b[k])) | tag;
  }
  constexpr std::int64_t unit = scalar::word_tags << 32;
  for (int k = 0; k < scalar::kept_bins; ++k) {
    const Array carry = floor_divide(words[k], unit);
    words[k + scalar::kept_bins] = words[k + scalar::kept_bins] + carry * scalar::word_tags;
    words[k] = words[k] - carry * unit;
  }
  return words;
}

Array total_of_words(const State& state) {
  const Array words = stack(State(state.begin(), state.begin() + scalar::bin_words));
  return as_local(graph::reduce(node_in(words), core::axis_bit(0), Reducer::binned_total, float64))
      .slice({0});
}

// The squared deviations, two parts that add up to the mean, and the count. The first part stays
// that of the first tile, so the second is small however far the mean lies from zero.
State merged_moments(const State& a, const State& b) {
  const Array count = a[3] + b[3];
  const Array has_both = (a[3] > 0) & (b[3] > 0);
  const Array distance = where(has_both, (b[1] - a[1]) + (b[2] - a[2]), 0);
  const Array shift = distance * (b[3] / maximum(count, 1));
  return {a[0] + b[0] + inner_product(distance, shift) * a[3], where(a[3] > 0, a[1], b[1]),
          where(a[3] > 0, a[2] + shift, b[2]), count};
}

}  // namespace

Merging merging_pairs(OfTile start, OfPair merge, DType dtype) {
  return {[start = std::move(start)](const ReductionPlan& tile, const core::Box&) {
            return State{start(tile)};
          },
          [merge = std::move(merge)](const State& a, const State& b) {
            return State{merge(a[0], b[0])};
          },
          [dtype](const State& state) { return State{state[0].astype(dtype)}; }};
}

Merging merging_sums(const ReductionPlan& all, Summing how) {
  const bool is_exact = is_reproducible();
  if (is_exact && core::is_complex(how.dtype)) return {};
  how.skips_nans = how.skips_nans && core::is_inexact(all.node()->dtype);
  const bool counts = how.skips_nans && how.averages;
  const auto start = [=](const ReductionPlan& tile, const core::Box&) {
    const Array& x = tile.array();
    if (how.skips_nans && !is_exact && core::is_float(x.dtype()) && core::is_float(how.dtype)) {
      State state = reduced(tile, x.astype(how.dtype), Reducer::nan_sum, float64, counts ? 2 : 1);
      state.insert(state.begin() + 1, zeros_like(state[0]));
      return state;
    }
    const Array terms = (how.skips_nans ? where(isnan(x), 0, x) : x).astype(how.dtype);
    State state = is_exact
                      ? reduced(tile, terms, Reducer::binned_words, int64, scalar::bin_words)
                      : reduced(tile, terms, Reducer::sum, promote_types(how.dtype, float64), 1);
    if (!is_exact) state.push_back(zeros_like(state[0]));
    if (counts) state.push_back(count_nonzero(~isnan(x), listed_axes(tile.axes()), {true}));
    return state;
  };
  const auto merge = [=](const State& a, const State& b) {
    State state = is_exact ? added_words(a, b) : added_exactly(a, b);
    if (counts) state.push_back(a.back() + b.back());
    return state;
  };
  const auto finish = [=, terms = static_cast<double>(all.terms())](const State& state) {
    Array total =
        is_exact ? total_of_words(state) : where(isfinite(state[0]), state[0] + state[1], state[0]);
    if (how.averages) total = counts ? total / state.back() : total / terms;
    return State{total.astype(how.dtype)};
  };
  return {start, merge, finish};
}

Merging merging_moments(const ReductionPlan& all, bool skips_nans, OfPair finish) {
  const auto start = [skips_nans, dtype = all.inexact_dtype()](const ReductionPlan& tile,
                                                               const core::Box&) {
    const Array terms = tile.array().astype(dtype);
    if (skips_nans) return reduced(tile, terms, Reducer::nan_moments, float64, 4);
    State state = reduced(tile, terms, Reducer::moments, promote_types(dtype, float64), 3);
    state[0] = parts_added(state[0]);
    state.push_back(full_like(state[0], static_cast<double>(tile.terms())));
    return state;
  };
  return {start, merged_moments, [finish = std::move(finish)](const State& state) {
            return State{finish(state[0], state[3])};
          }};
}

Merging merging_stats(const ReductionPlan& all, double ddof) {
  const auto start = [](const ReductionPlan& tile, const core::Box&) {
    const std::vector<graph::Request> found = own_stats(tile);
    State state = results_of(found[3]);
    for (std::size_t k = 0; k < 3; ++k) state.push_back(as_local(found[k].results[0]));
    return state;
  };
  const auto merge = [](const State& a, const State& b) {
    State state = merged_moments(a, b);
    state.insert(state.end(), {nan_extreme_of(a[4], b[4], false), nan_extreme_of(a[5], b[5], true),
                               a[6] + b[6]});
    return state;
  };
  const auto finish = [ddof, terms = all.terms()](const State& state) {
    const Array count = state[3].astype(int64);
    const Array freedom = state[3] - ddof;
    // Infinities spoil the moments, but not the plain sum.
    const Array mean =
        where(isfinite(state[0]) & (count > 0), state[1] + state[2], state[6] / count);
    return State{
        count,    terms - count,
        state[4], state[5],
        mean,     where(freedom > 0, state[0] / freedom, std::numeric_limits<double>::quiet_NaN())};
  };
  return {start, merge, finish};
}

Merging merging_indices(const ReductionPlan& all, OfTile value_of, OfTile index_of, OfPair better) {
  const auto start = [value_of = std::move(value_of), index_of = std::move(index_of),
                      shape = core::to_dims(all.array().shape())](const ReductionPlan& tile,
                                                                  const core::Box& box) {
    const Array own = index_of(tile);
    Array rest = own;
    Array index = zeros_like(own);
    std::int64_t stride = 1;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (!core::has_axis(tile.axes(), axis)) continue;
      index = index + (rest % box.extent[axis] + box.offset[axis]) * stride;
      rest = floor_divide(rest, box.extent[axis]);
      stride *= shape[axis];
    }
    return State{value_of(tile), where(own < 0, own, index)};
  };
  const auto merge = [better = std::move(better)](const State& a, const State& b) {
    const Array best = better(a[0], b[0]);
    const auto wins = [&](const Array& x) { return (x == best) | (isnan(x) & isnan(best)); };
    return State{best, where(wins(a[0]), where(wins(b[0]), minimum(a[1], b[1]), a[1]), b[1])};
  };
  return {start, merge, [](const State& state) { return State{state[1]}; }};
}

std::vector<Array> reduce_streamed(const ReductionCall& call, const Array& x,
                                   std::function<State(const ReductionPlan&)> of_lines,
                                   const Merging& merging) {
  ReductionCall of_tile = call;
  of_tile.keepdims = true;
  stream::Reduction reduction{call.name, call.axes,
                              [of_tile, of_lines = std::move(of_lines)](const Array& tile) {
                                return of_lines({of_tile, tile});
                              }};
  if (merging.start) {
    reduction.start = [of_tile, start = merging.start](const Array& tile, const core::Box& box) {
      return start({of_tile, tile}, box);
    };
    reduction.merge = merging.merge;
    reduction.finish = merging.finish;
  }
  std::vector<Array> results = stream::reduce(x, reduction);
  for (Array& result : results) {
    if (!call.keepdims) result = stream::without_axes(result, call.axes);
  }
  return results;
}

}  // namespace shardwise::ops
