// Reductions, running totals, and the operations that order or count.

#include "topics.hpp"

namespace shardwise::python {
namespace {

template <class Function>
using Table = std::initializer_list<std::pair<const char*, Function*>>;
#define ROW(name) \
  { #name, shardwise::name }

void bind_plain_reductions(nb::module_& m) {
  for (const auto& row : Table<Array(const Array&, const Axes&, const ReduceOptions&)>{
           ROW(all), ROW(any), ROW(max), ROW(mean), ROW(min), ROW(nanmax), ROW(nanmean),
           ROW(nanmin), ROW(nanprod), ROW(nansum), ROW(prod), ROW(sum)}) {
    m.def(
        row.first,
        [reduce = row.second](const Array& x, const AxisList& axes, bool keepdims,
                              Maybe<DType> dtype) {
          return reduce(x, axes_of(axes), {keepdims, dtype});
        },
        nb::call_guard<Unlocked>());
  }
  for (const auto& row : Table<Array(const Array&, const Axes&, const VarOptions&)>{
           ROW(nanstd), ROW(nanvar), {"std", stddev}, ROW(var)}) {
    m.def(
        row.first,
        [reduce = row.second](const Array& x, const AxisList& axes, bool keepdims,
                              Maybe<DType> dtype, double ddof) {
          return reduce(x, axes_of(axes), {keepdims, dtype, ddof});
        },
        nb::call_guard<Unlocked>());
  }
  for (const auto& row : Table<Array(const Array&, Maybe<int>, const KeepdimsOptions&)>{
           ROW(argmax), ROW(argmin), ROW(nanargmax), ROW(nanargmin)}) {
    m.def(
        row.first,
        [reduce = row.second](const Array& x, Maybe<int> axis, bool keepdims) {
          return reduce(x, axis, {keepdims});
        },
        nb::call_guard<Unlocked>());
  }
  define(m, "count_nonzero", [](const Array& x, const AxisList& axes, bool keepdims) {
    return count_nonzero(x, axes_of(axes), {keepdims});
  });
  define(m, "logsumexp", [](const Array& x, const AxisList& axes, bool keepdims) {
    return logsumexp(x, axes_of(axes), {keepdims});
  });
  define(m, "softmax", [](const Array& x, const AxisList& axes, bool is_log) {
    return (is_log ? log_softmax : softmax)(x, axes_of(axes));
  });
  define(m, "average",
         [](const Array& x, const AxisList& axes, bool keepdims, const Maybe<Array>& weights) {
           return average(x, axes_of(axes), {keepdims, or_none(weights)});
         });
  define(m, "norm", [](const Array& x, const AxisList& axes, bool keepdims, Maybe<double> ord) {
    return norm(x, axes_of(axes), {keepdims, ord});
  });
  define(m, "stats", [](const Array& x, const AxisList& axes, bool keepdims, double ddof) {
    const Stats found = stats(x, axes_of(axes), {keepdims, ddof});
    return Arrays{found.count, found.nans, found.min, found.max, found.mean, found.var};
  });
  define(m, "merge", [](const Arrays& of) {
    const Stats found = merge({of.at(0), of.at(1), of.at(2), of.at(3), of.at(4), of.at(5)});
    return Arrays{found.count, found.nans, found.min, found.max, found.mean, found.var};
  });
}

void bind_running_totals(nb::module_& m) {
  for (const auto& row : Table<Array(const Array&, Maybe<int>, const CumulativeOptions&)>{
           ROW(cumprod), ROW(cumsum), ROW(nancumprod), ROW(nancumsum)}) {
    m.def(
        row.first,
        [scan = row.second](const Array& x, Maybe<int> axis, Maybe<DType> dtype) {
          return scan(x, axis, {dtype});
        },
        nb::call_guard<Unlocked>());
  }
  for (const auto& row : Table<Array(const Array&, Maybe<int>, const RunningOptions&)>{
           ROW(cumulative_prod), ROW(cumulative_sum)}) {
    m.def(
        row.first,
        [scan = row.second](const Array& x, Maybe<int> axis, Maybe<DType> dtype,
                            bool include_initial) {
          return scan(x, axis, {dtype, include_initial});
        },
        nb::call_guard<Unlocked>());
  }
}

void bind_order(nb::module_& m) {
  for (const auto& row :
       Table<Array(const Array&, const Quantiles&, const Axes&, const QuantileOptions&)>{
           ROW(nanpercentile), ROW(nanquantile), ROW(percentile), ROW(quantile)}) {
    m.def(
        row.first,
        [select = row.second](const Array& x, const std::vector<double>& q, bool is_list,
                              const AxisList& axes, bool keepdims, std::string_view method) {
          return select(x, is_list ? Quantiles(q) : Quantiles(q.at(0)), axes_of(axes),
                        {keepdims, parse_quantile_method(method)});
        },
        nb::call_guard<Unlocked>());
  }
  define(m, "median", [](const Array& x, const AxisList& axes, bool keepdims) {
    return median(x, axes_of(axes), {keepdims});
  });
  define(m, "nanmedian", [](const Array& x, const AxisList& axes, bool keepdims) {
    return nanmedian(x, axes_of(axes), {keepdims});
  });
  define(m, "sort", [](const Array& x, Maybe<int> axis, bool descending) {
    return sort(x, axis, {descending});
  });
  define(m, "argsort", [](const Array& x, Maybe<int> axis, bool descending) {
    return argsort(x, axis, {descending});
  });
  define(m, "sort_by_key", [](const Array& keys, const Arrays& payloads, bool descending) {
    SortedByKey sorted = sort_by_key(keys, payloads, {descending});
    sorted.payloads.insert(sorted.payloads.begin(), sorted.keys);
    return sorted.payloads;
  });
  define(m, "searchsorted",
         [](const Array& sorted, const Array& values, Side side, const Maybe<Array>& sorter) {
           return searchsorted(sorted, values, {side, or_none(sorter)});
         });
  define(m, "digitize", [](const Array& values, const Array& edges, bool right) {
    return digitize(values, edges, {right});
  });
  define(m, "isin", [](const Array& values, const Array& among, bool invert) {
    return isin(values, among, {invert});
  });
}

void bind_counting(nb::module_& m) {
  define(m, "histogram",
         [](const Array& x, std::int64_t bins, const Maybe<Array>& edges,
            Maybe<std::pair<double, double>> range, const Maybe<Array>& weights, bool density) {
           const HistogramOptions options{range, or_none(weights), density};
           const HistogramResult found =
               edges ? histogram(x, *edges, options) : histogram(x, bins, options);
           return Arrays{found.counts, found.edges};
         });
  define(m, "unique", unique);
  define(m, "unique_counts", [](const Array& x) {
    const UniqueCounts found = unique_counts(x);
    return Arrays{found.values, found.counts};
  });
  define(m, "unique_inverse", [](const Array& x) {
    const UniqueInverse found = unique_inverse(x);
    return Arrays{found.values, found.inverse_indices};
  });
  define(m, "unique_all", [](const Array& x) {
    const UniqueAll found = unique_all(x);
    return Arrays{found.values, found.indices, found.inverse_indices, found.counts};
  });
  define(m, "bincount", [](const Array& x, const Maybe<Array>& weights, std::int64_t minlength) {
    return bincount(x, {or_none(weights), minlength});
  });
  define(m, "group_sum", [](const Array& x, const Array& labels, std::int64_t groups, int axis) {
    return group_sum(x, labels, groups, {axis});
  });
  define(m, "group_mean", [](const Array& x, const Array& labels, std::int64_t groups, int axis) {
    return group_mean(x, labels, groups, {axis});
  });
}

#undef ROW

}  // namespace

void bind_reductions(nb::module_& m) {
  bind_plain_reductions(m);
  bind_running_totals(m);
  bind_order(m);
  bind_counting(m);
}

}  // namespace shardwise::python
