// Covariances, differences, interpolation and convolution, with NumPy 2's meanings.
//
// A call is Collective if it works along a split axis.
#pragma once

#include <optional>
#include <vector>

#include <shardwise/array.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

/// The options of `cov`.
struct CovOptions {
  bool rowvar = true;   ///< Each row is a variable. Give false for a table of observations.
  double ddof = 1;      ///< The divisor is the number of observations less this.
  Array fweights = {};  ///< How often each observation was made.
  Array aweights = {};  ///< How much each counts.
};
/// The covariance matrix, in float64 or complex128. Of one variable it is 0-d. If the observations
/// are split, it takes two all-reduces and the result is local.
[[nodiscard]] SHARDWISE_API Array cov(const Array& x, const CovOptions& options = {});

/// The options of `gradient`.
struct GradientOptions {
  /// The distance between neighbours, or a 1-d array of their coordinates.
  Operand spacing = 1.0;
  int edge_order = 1;  ///< The order of the differences at the two ends, which is 1 or 2.
};
/// The derivative along an axis, by differences that are of second order inside. It is split as `x`
/// is. Along the split axis it sends the rows at the borders.
[[nodiscard]] SHARDWISE_API Array gradient(const Array& x, int axis,
                                           const GradientOptions& options = {});
/// The same for each axis.
[[nodiscard]] SHARDWISE_API std::vector<Array> gradient(const Array& x,
                                                        const GradientOptions& options = {});

/// The options of `interp`.
struct InterpOptions {
  /// The value before the first point. If unset, it is that point's.
  std::optional<Scalar> left = {};
  /// The value after the last point. If unset, it is that point's.
  std::optional<Scalar> right = {};
  std::optional<double> period = {};  ///< With it, the points may come in any order.
};
/// At each `x`, the value of the polyline through the points (`xp`, `fp`), where `xp` ascends. It
/// is split as `x` is, and sends nothing unless the points are split.
[[nodiscard]] SHARDWISE_API Array interp(const Array& x, const Array& xp, const Array& fp,
                                         const InterpOptions& options = {});

/// How much of a convolution is kept, as in `numpy.convolve`.
enum class ConvolveMode : int { full, same, valid };
/// The options of `convolve`.
struct ConvolveOptions {
  ConvolveMode mode = ConvolveMode::full;
  int axis = -1;
};
/// `numpy.convolve` of each line along an axis with a 1-d kernel, by direct sums. Along the split
/// axis it sends the rows at the borders, and is split as after `pad` and `slice`.
[[nodiscard]] SHARDWISE_API Array convolve(const Array& x, const Array& kernel,
                                           const ConvolveOptions& options = {});

/// The values that `nan_to_num` puts in.
struct NanToNumOptions {
  double nan = 0;
  std::optional<double> posinf = {};  ///< If unset, it is the dtype's greatest number.
  std::optional<double> neginf = {};  ///< If unset, it is the dtype's least number.
};
/// Matched. Replaces NaN and the infinities. The parts of a complex number are replaced each by
/// itself.
[[nodiscard]] SHARDWISE_API Array nan_to_num(const Array& x, const NanToNumOptions& options = {});
/// Matched. Converts real numbers between degrees and radians.
[[nodiscard]] SHARDWISE_API Array deg2rad(const Array& x);
[[nodiscard]] SHARDWISE_API Array rad2deg(const Array& x);

}  // namespace shardwise
