// The limits and kinds of dtypes, as NumPy gives them. Every call is Local.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <shardwise/dtype.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

/// The limits of a floating-point dtype.
struct FloatInfo {
  int bits;                ///< The width of one number.
  double eps;              ///< The distance from 1 to the next number.
  double max;              ///< The greatest finite number.
  double min;              ///< The least finite number, which is `-max`.
  double smallest_normal;  ///< The least positive number that has full precision.
  DType dtype;             ///< The real dtype that is described.
};
/// The limits of a float, or of the parts of a complex number. Throws ArgumentError for any other
/// dtype.
[[nodiscard]] SHARDWISE_API FloatInfo finfo(DType dtype);

/// The width of an integer dtype, and its greatest and least values.
struct IntegerInfo {
  int bits;
  std::uint64_t max;
  std::int64_t min;
  DType dtype;
};
/// The limits of an integer. Throws ArgumentError for any other dtype.
[[nodiscard]] SHARDWISE_API IntegerInfo iinfo(DType dtype);

/// Whether NumPy's "safe" rule allows the cast.
[[nodiscard]] SHARDWISE_API bool can_cast(DType from, DType to);
/// Whether the dtype is of that kind: "bool", "signed integer", "unsigned integer", "integral",
/// "real floating", "complex floating" or "numeric".
[[nodiscard]] SHARDWISE_API bool isdtype(DType dtype, std::string_view kind);
/// `promote_types` of one dtype or more.
[[nodiscard]] SHARDWISE_API DType result_type(const std::vector<DType>& dtypes);

}  // namespace shardwise
