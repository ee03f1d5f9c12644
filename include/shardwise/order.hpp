// Sorting, searching, quantiles and counting, with NumPy 2's meanings and dtypes.
//
// A call is Collective along the split axis, and Matched along others. No rank holds more than a
// few times its share, whatever the values are. NaN comes last. Complex numbers are ordered by
// their real parts, and then by their imaginary parts. An axis of `std::nullopt` is NumPy's
// `axis=None`.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <shardwise/array.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

/// The direction of a sort.
struct SortOptions {
  bool descending = false;  ///< NaN still comes last, and equal elements still keep their order.
};
/// The elements in order along an axis, split as `x` is. Without an axis it sorts `x` flattened,
/// which is split as after `ravel`. It puts -0.0 before 0.0, and so gives the same bits at any rank
/// count and on any device.
///
/// Along the split axis, with fewer rows than ranks, it sends each element whose owner changes, and
/// takes some small all-reduces. With more rows, each element travels there and back.
[[nodiscard]] SHARDWISE_API Array sort(const Array& x, std::optional<int> axis = -1,
                                       const SortOptions& options = {});
/// The global int64 indices that sort `x`. Equal elements keep their order, and so do NaNs. It
/// communicates as `sort` does.
[[nodiscard]] SHARDWISE_API Array argsort(const Array& x, std::optional<int> axis = -1,
                                          const SortOptions& options = {});

/// Sorted keys, and the arrays that were sorted with them.
struct SortedByKey {
  Array keys;
  std::vector<Array> payloads;
};
/// Sorts 1-d keys as `argsort` does, and puts the rows of each payload in the same order by `take`.
/// If the keys are split, the results are balanced.
[[nodiscard]] SHARDWISE_API SortedByKey sort_by_key(const Array& keys,
                                                    const std::vector<Array>& payloads,
                                                    const SortOptions& options = {});

/// Whether a value goes before the elements that equal it, or after them.
enum class Side : int { left, right };
/// The options of `searchsorted`.
struct SearchOptions {
  Side side = Side::left;  ///< The side of the elements that equal a value.
  Array sorter = {};       ///< The indices that sort the array, if it is not sorted.
};
/// Where each value would go in an ascending 1-d array. The result is split as `values` is. A split
/// table goes to all ranks if it has at most 65,536 entries, or no more than a shard of the values.
/// Otherwise each value goes to one rank, and its answer comes back.
[[nodiscard]] SHARDWISE_API Array searchsorted(const Array& sorted, const Array& values,
                                               const SearchOptions& options = {});

/// The options of `digitize`.
struct DigitizeOptions {
  bool right = false;  ///< Whether a bin includes its upper edge and not its lower one.
};
/// The bin of each value, between real edges that never fall or never rise. It is split, and
/// communicates, as `searchsorted` does.
[[nodiscard]] SHARDWISE_API Array digitize(const Array& values, const Array& edges,
                                           const DigitizeOptions& options = {});

/// The options of `isin`.
struct IsinOptions {
  bool invert = false;  ///< True gives the opposite answers.
};
/// Whether each value equals some element of `among`. It is split, and communicates, as
/// `searchsorted` does.
[[nodiscard]] SHARDWISE_API Array isin(const Array& values, const Array& among,
                                       const IsinOptions& options = {});

/// NumPy's `method`: what a quantile is when it falls between two elements.
enum class QuantileMethod : int {
  linear,
  lower,
  higher,
  nearest,
  midpoint,
  inverted_cdf,
  averaged_inverted_cdf,
  closest_observation,
  interpolated_inverted_cdf,
  hazen,
  weibull,
  median_unbiased,
  normal_unbiased
};
/// Local. The method of that name. Throws ArgumentError, which lists the names.
SHARDWISE_API QuantileMethod parse_quantile_method(std::string_view name);

/// NumPy's `q`: one number, or a list, which becomes the first axis of the result.
class Quantiles {
 public:
  Quantiles(double q) : values_(1, q), is_list_(false) {}
  Quantiles(std::initializer_list<double> q) : values_(q) {}
  Quantiles(std::vector<double> q) : values_(std::move(q)) {}

  const std::vector<double>& values() const { return values_; }
  bool is_list() const { return is_list_; }

 private:
  std::vector<double> values_;
  bool is_list_ = true;
};

/// The options of `median`, with NumPy's meanings.
struct MedianOptions {
  bool keepdims = false;
};
/// The options of `quantile` and `percentile`. NumPy's `weights` is not offered.
struct QuantileOptions {
  bool keepdims = false;
  QuantileMethod method = QuantileMethod::linear;
};

/// The exact median, which is NaN where there is a NaN or no element. As for any reduction, the
/// result is local if the split axis is among `axes`. For few rows or long ones, the ranks then
/// send counts and no elements. Otherwise each element is sent once, and the results go to all
/// ranks. Under `grad`, elements that tie share the gradient equally.
[[nodiscard]] SHARDWISE_API Array median(const Array& x, const Axes& axes = {},
                                         const MedianOptions& options = {});
/// The median without the NaNs. It is NaN where nothing else is left.
[[nodiscard]] SHARDWISE_API Array nanmedian(const Array& x, const Axes& axes = {},
                                            const MedianOptions& options = {});
/// Like `median`, for each `q` from 0 to 1. Complex numbers, and axes of no elements, are an
/// ArgumentError. A method that interpolates gives float64, or a float's dtype for a single `q`.
[[nodiscard]] SHARDWISE_API Array quantile(const Array& x, const Quantiles& q,
                                           const Axes& axes = {},
                                           const QuantileOptions& options = {});
/// The quantiles without the NaNs.
[[nodiscard]] SHARDWISE_API Array nanquantile(const Array& x, const Quantiles& q,
                                              const Axes& axes = {},
                                              const QuantileOptions& options = {});
/// The same two, with `q` from 0 to 100.
[[nodiscard]] SHARDWISE_API Array percentile(const Array& x, const Quantiles& q,
                                             const Axes& axes = {},
                                             const QuantileOptions& options = {});
[[nodiscard]] SHARDWISE_API Array nanpercentile(const Array& x, const Quantiles& q,
                                                const Axes& axes = {},
                                                const QuantileOptions& options = {});

/// The options of `histogram`.
struct HistogramOptions {
  /// The range of equal bins. If unset, it runs from the least element to the greatest, which must
  /// be finite.
  std::optional<std::pair<double, double>> range = {};
  /// They have the shape of `x`, and the counts then have their dtype. Floats are summed in
  /// float64, on a GPU in an order that varies from run to run.
  Array weights = {};
  bool density = false;  ///< Divides the counts by their sum and by the bins' widths.
};
/// The counts of a histogram, and the edges of its bins.
struct HistogramResult {
  Array counts;
  Array edges;  ///< They are NumPy's, and there is one more than there are counts.
};

/// Counts all elements of `x` in equal bins, into arrays that are not split. A bin includes its
/// lower edge, and the last one includes both. NaN and values outside the edges are left out.
/// NumPy's rules for the number of bins, such as "auto", are not offered.
///
/// It takes one all-reduce of the counts, after two for the range if none is given. Counts with
/// weights or `density`, and edges that are taken from the elements, have no derivative.
[[nodiscard]] SHARDWISE_API HistogramResult histogram(const Array& x, std::int64_t bins = 10,
                                                      const HistogramOptions& options = {});
/// The same between given edges, which are not split and never fall. 64-bit integers are compared
/// exactly with integer edges.
[[nodiscard]] SHARDWISE_API HistogramResult histogram(const Array& x, const Array& edges,
                                                      const HistogramOptions& options = {});

/// The distinct elements, and how often each occurs.
struct UniqueCounts {
  Array values;
  Array counts;
};

/// The distinct elements of the whole array, in ascending order. All NaNs count as one value, and
/// so do the two zeros. If `x` is split, it communicates as `sort` does, and then balances the
/// result. This function and the others of its family have no derivative, and `jit` refuses them,
/// since their shapes depend on values.
[[nodiscard]] SHARDWISE_API Array unique(const Array& x);
/// `numpy.unique(x, return_counts=True)`.
[[nodiscard]] SHARDWISE_API UniqueCounts unique_counts(const Array& x);

/// The distinct elements, and the indices that rebuild the array from them.
struct UniqueInverse {
  Array values;
  Array inverse_indices;  ///< Where each element of `x` is among the values. Split as `x` is.
};
/// `numpy.unique(x, return_inverse=True)`. It communicates as `unique` and `searchsorted` do.
[[nodiscard]] SHARDWISE_API UniqueInverse unique_inverse(const Array& x);

/// The members of UniqueCounts and UniqueInverse, and the first place of each value.
struct UniqueAll {
  Array values;
  Array indices;  ///< Where each value first occurs in `x` flattened.
  Array inverse_indices;
  Array counts;
};
/// `numpy.unique` with all three of its flags. It communicates as `unique_inverse` does. In
/// `shardwise eval`, `unique` takes those flags, and then gives a tuple.
[[nodiscard]] SHARDWISE_API UniqueAll unique_all(const Array& x);
/// The array API's name for `unique`.
[[nodiscard]] inline Array unique_values(const Array& x) { return unique(x); }

}  // namespace shardwise
