// Reductions, with NumPy 2's meanings and dtypes.
//
// Over the split axis they are Collective, and give a local array with the same bits on every rank.
// Over other axes they are Matched, and the result stays split. On an array that is not split they
// are Local. Over the split axis they send this:
//
// | Reductions | All-reduces |
// |---|---|
// | Sums, products, means, extremes, `all`, `any`, counts | One, of once or twice the result |
// | `average`, `norm` | One, of up to three times the result |
// | Some orders of `norm`; `average` with weights that are split otherwise | Two |
// | Variances, `argmin`, `argmax` and their `nan` forms, `logsumexp` | Two |
// | `softmax`, `log_softmax` | Two, of one value for each row |
// | `stats` | Four |
//
// Each reduction takes a pass of its own, except that `jit` joins those of one array. Float results
// may differ by rounding with the partition or the device, but not with the thread count or with
// what was fused. Under `grad`, elements that tie for a minimum or a maximum share the gradient
// equally, and a NaN that was left out gets 0.
//
// **Reproducible mode.** With `SHARDWISE_REPRODUCIBLE=1` or `RuntimeOptions::reproducible`, float
// sums have the same bits for the same input bits at any rank count, thread count, partition, split
// axis, memory order and device.
//
// - That holds for `sum`, `mean`, `var`, `stddev`, their `nan` forms, `average`, `stats`, `norm`
//   with no order, `matmul`, and the sums inside gradients. It holds over any axes, for real and
//   complex numbers. A NaN is a NaN everywhere, but its sign and payload may differ.
// - `softmax`, `log_softmax`, `logsumexp` and the other orders of `norm` also call a device's maths
//   library. They are the same at any rank count, but not on every device.
// - The mode does not cover `prod`, `cumsum`, `cumprod`, the FFTs, a `histogram` with float
//   weights, or an `all_reduce` or `psum` of values that each rank has already rounded.
//
// The method is that of ReproBLAS. The range of exponents is cut into fixed bins of 40 bits. A sum
// keeps the highest bin that any term reaches and the two below it, and adds each term's digits to
// them as integers. Threads and ranks merge these integers, so the order cannot matter.
//
// Each term is rounded by at most 2^-80 of the largest term, so `1e100 + 1 - 1e100` is 0. The
// rounded terms are added exactly, and the total is rounded once to float64, and then to the
// result's dtype. So unless a term has bits that far down, a float64 sum is the correctly rounded
// one. No partial sum overflows, subnormals count, and NaN and infinities give what IEEE addition
// does.
//
// In this mode a long sum still takes one pass, but each result costs about as much as a hundred
// terms. `var`, `stddev` and `norm` take two passes, and `stats` takes one or two for each member.
// A sum over the split axis takes two all-reduces, of 54 bytes for each real result in all. Many
// results go in slabs that fit `SHARDWISE_SCRATCH`.
#pragma once

#include <cstdint>
#include <optional>

#include <shardwise/array.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

/// The options of most reductions.
struct ReduceOptions {
  bool keepdims = false;            ///< True keeps each reduced axis, with an extent of 1.
  std::optional<DType> dtype = {};  ///< Elements are cast to it first, and the result has it.
};

/// The options of `var` and `stddev`.
struct VarOptions {
  bool keepdims = false;
  std::optional<DType> dtype = {};  ///< The dtype of the result.
  double ddof = 0;                  ///< The divisor is the count less this.
};

/// The options of a reduction whose dtype cannot be chosen.
struct KeepdimsOptions {
  bool keepdims = false;
};

/// The options of `average`.
struct AverageOptions {
  bool keepdims = false;
  /// They have the shape of `x`, or that of the reduced axes in the order given. Without a value,
  /// all weights are equal.
  Array weights = {};
};

/// The options of `norm`.
struct NormOptions {
  bool keepdims = false;
  /// Over one axis, the order is any number or infinity. Over two, it is 1, 2, infinity or one of
  /// their negatives, as for a matrix. If unset, the norm is the root of the sum of squares, over
  /// any axes and in one pass.
  std::optional<double> ord = {};
};

/// The options of `stats`.
struct StatsOptions {
  bool keepdims = false;
  double ddof = 0;  ///< The divisor of the variance is the count less this.
};

/// The sum. Floats are summed in float64, pairwise and with compensation, along any axis. Integers
/// wrap at 64 bits.
[[nodiscard]] SHARDWISE_API Array sum(const Array& x, const Axes& axes = {},
                                      const ReduceOptions& options = {});
/// The product. Floats are multiplied in float64, in an order that depends on the partition.
[[nodiscard]] SHARDWISE_API Array prod(const Array& x, const Axes& axes = {},
                                       const ReduceOptions& options = {});
/// The mean. Floats are accumulated as in `sum`.
[[nodiscard]] SHARDWISE_API Array mean(const Array& x, const Axes& axes = {},
                                       const ReduceOptions& options = {});
/// The weighted mean. Where the weights add up to 0, the result is NaN or infinite, while NumPy
/// raises an error.
[[nodiscard]] SHARDWISE_API Array average(const Array& x, const Axes& axes = {},
                                          const AverageOptions& options = {});
/// The variance. It takes one pass over memory, and is within a few units in the last place however
/// far the mean lies from zero.
[[nodiscard]] SHARDWISE_API Array var(const Array& x, const Axes& axes = {},
                                      const VarOptions& options = {});
/// NumPy's `std`.
[[nodiscard]] SHARDWISE_API Array stddev(const Array& x, const Axes& axes = {},
                                         const VarOptions& options = {});
/// NumPy's `linalg.norm`. It overflows or underflows only where the result does.
[[nodiscard]] SHARDWISE_API Array norm(const Array& x, const Axes& axes = {},
                                       const NormOptions& options = {});

/// The least and the greatest element. NaN wins, and 0.0 counts as above -0.0. Of several different
/// NaNs, or of complex numbers that are equal, any may be given. An axis of no elements is an
/// ArgumentError.
[[nodiscard]] SHARDWISE_API Array min(const Array& x, const Axes& axes = {},
                                      const ReduceOptions& options = {});
[[nodiscard]] SHARDWISE_API Array max(const Array& x, const Axes& axes = {},
                                      const ReduceOptions& options = {});
/// The first global index of the least or the greatest element, as int64. With no axis it counts
/// through the whole array in C order. NaN wins, and an axis of no elements is an ArgumentError.
[[nodiscard]] SHARDWISE_API Array argmin(const Array& x, std::optional<int> axis = {},
                                         const KeepdimsOptions& options = {});
[[nodiscard]] SHARDWISE_API Array argmax(const Array& x, std::optional<int> axis = {},
                                         const KeepdimsOptions& options = {});

/// Whether every element is nonzero, and whether any is.
[[nodiscard]] SHARDWISE_API Array all(const Array& x, const Axes& axes = {},
                                      const ReduceOptions& options = {});
[[nodiscard]] SHARDWISE_API Array any(const Array& x, const Axes& axes = {},
                                      const ReduceOptions& options = {});
/// The number of elements that are not zero.
[[nodiscard]] SHARDWISE_API Array count_nonzero(const Array& x, const Axes& axes = {},
                                                const KeepdimsOptions& options = {});

/// The reductions that leave NaNs out. Of nothing but NaNs, a sum is 0, a product is 1, and the
/// others are NaN, with no warning.
[[nodiscard]] SHARDWISE_API Array nansum(const Array& x, const Axes& axes = {},
                                         const ReduceOptions& options = {});
[[nodiscard]] SHARDWISE_API Array nanprod(const Array& x, const Axes& axes = {},
                                          const ReduceOptions& options = {});
[[nodiscard]] SHARDWISE_API Array nanmean(const Array& x, const Axes& axes = {},
                                          const ReduceOptions& options = {});
[[nodiscard]] SHARDWISE_API Array nanvar(const Array& x, const Axes& axes = {},
                                         const VarOptions& options = {});
[[nodiscard]] SHARDWISE_API Array nanstd(const Array& x, const Axes& axes = {},
                                         const VarOptions& options = {});
[[nodiscard]] SHARDWISE_API Array nanmin(const Array& x, const Axes& axes = {},
                                         const ReduceOptions& options = {});
[[nodiscard]] SHARDWISE_API Array nanmax(const Array& x, const Axes& axes = {},
                                         const ReduceOptions& options = {});
/// `argmin` and `argmax` without the NaNs. A slice of nothing but NaNs is an ArgumentError, as in
/// NumPy. So they are Collective along any axis: along one that is not split, they take an
/// all-reduce of a single number.
[[nodiscard]] SHARDWISE_API Array nanargmin(const Array& x, std::optional<int> axis = {},
                                            const KeepdimsOptions& options = {});
[[nodiscard]] SHARDWISE_API Array nanargmax(const Array& x, std::optional<int> axis = {},
                                            const KeepdimsOptions& options = {});

/// The summary that `stats` gives.
struct Stats {
  Array count;  ///< The number of elements that are not NaN, as int64.
  Array nans;   ///< The number of NaNs.
  Array min;    ///< The least number, in the dtype of the elements.
  Array max;    ///< The greatest number, in that dtype.
  Array mean;   ///< The mean, in float64.
  Array var;    ///< The variance, in float64.
};

/// `nanmin`, `nanmax`, `nanmean`, `nanvar` and the counts of an array of real numbers, in one pass
/// over memory. Under `grad` it takes a pass for each member. An axis of no elements is an
/// ArgumentError. `shardwise eval` gives the members as a tuple, in their order.
[[nodiscard]] SHARDWISE_API Stats stats(const Array& x, const Axes& axes = {},
                                        const StatsOptions& options = {});

/// The statistics of several parts together, such as the steps of a run. Each member has one entry
/// for each part along its first axis, which may be split. The variances, given and returned, have
/// a `ddof` of 0.
[[nodiscard]] SHARDWISE_API Stats merge(const Stats& parts);

/// `log(sum(exp(x)))` of real numbers. As in JAX, the elements are shifted by the greatest, so no
/// exponential overflows, and -inf has the weight 0.
[[nodiscard]] SHARDWISE_API Array logsumexp(const Array& x, const Axes& axes = {},
                                            const KeepdimsOptions& options = {});
/// `exp(x) / sum(exp(x))` and its logarithm, shifted as in `logsumexp`. They have the shape and the
/// split of `x`.
[[nodiscard]] SHARDWISE_API Array softmax(const Array& x, const Axes& axes = -1);
[[nodiscard]] SHARDWISE_API Array log_softmax(const Array& x, const Axes& axes = -1);

}  // namespace shardwise
