// Running sums and products, with NumPy 2's meanings and dtypes.
//
// The result is split as `x` is. Without an axis they run over `x` flattened, which is split as
// after `ravel`. Along the split axis they are Collective, and send one total for each row in log P
// steps on P ranks. Along other axes they are Matched.
#pragma once

#include <optional>

#include <shardwise/array.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

/// The options of `cumsum` and its kin.
struct CumulativeOptions {
  std::optional<DType> dtype = {};  ///< Elements are cast to it first, and the result has it.
};

/// The running sum. Integers wrap. Floats are summed in float64, so a long float32 sum does not
/// stall as NumPy's does. Results may differ by rounding with the partition or the device, in
/// reproducible mode too, but not with the run or the thread count.
[[nodiscard]] SHARDWISE_API Array cumsum(const Array& x, std::optional<int> axis = {},
                                         const CumulativeOptions& options = {});
/// The running product. Floats are multiplied in float64 with an exponent of 64 bits, so an element
/// of the result overflows or underflows only if its own value is out of range. The running product
/// of 1e200, 1e200 and 1e-200 ends in 1e200, where NumPy's stays infinite.
[[nodiscard]] SHARDWISE_API Array cumprod(const Array& x, std::optional<int> axis = {},
                                          const CumulativeOptions& options = {});
/// The running sum, in which NaN counts as 0.
[[nodiscard]] SHARDWISE_API Array nancumsum(const Array& x, std::optional<int> axis = {},
                                            const CumulativeOptions& options = {});
/// The running product, in which NaN counts as 1.
[[nodiscard]] SHARDWISE_API Array nancumprod(const Array& x, std::optional<int> axis = {},
                                             const CumulativeOptions& options = {});

/// The options of `cumulative_sum` and `cumulative_prod`.
struct RunningOptions {
  std::optional<DType> dtype = {};  ///< Elements are cast to it first, and the result has it.
  bool include_initial = false;     ///< Puts 0, or 1, first. A split axis is then balanced.
};
/// The array API's forms, which need an axis if `x` has several.
[[nodiscard]] SHARDWISE_API Array cumulative_sum(const Array& x, std::optional<int> axis = {},
                                                 const RunningOptions& options = {});
[[nodiscard]] SHARDWISE_API Array cumulative_prod(const Array& x, std::optional<int> axis = {},
                                                  const RunningOptions& options = {});

}  // namespace shardwise
