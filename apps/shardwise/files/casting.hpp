// The cast of `--dtype`, which may round a value but never changes it otherwise.
#pragma once

#include <shardwise/array.hpp>

#include <functional>
#include <optional>
#include <string>

#include "files/input.hpp"
#include "files/regions.hpp"

namespace shardwise::command {

/// Values that have been cast. Whether they fit is found beside the work that takes them, so that a
/// streamed array is read once.
struct Cast {
  Array values;
  /// Collective. Throws ArgumentError if they do not.
  std::function<void()> verify = [] {};
};

/// Collective. `x.astype(dtype)`, where `x` is the part of `source` from `offset` on. A value that
/// would wrap, overflow or lose its imaginary part is refused, with its index.
Cast checked_cast(const Array& x, DType dtype, const std::string& source, const Extents& offset);

/// A cast to an integer dtype, in which one number is set aside for the missing values.
class FillingCast {
 public:
  /// The number is the source's own marker if that fits, and otherwise netCDF's default.
  FillingCast(DType dtype, const std::optional<Packing>& source);

  /// Collective. checked_cast(), with that number for each gap. It is refused once there
  /// has been both a gap and a value that becomes the number.
  Cast cast(const ExactValues& x, const std::string& source, const Extents& offset);
  /// The `_FillValue` of what has been cast, if any of it was missing.
  std::optional<Array> fill_value() const;

 private:
  DType dtype_;
  Scalar fill_;
  bool has_gaps_ = false;
  bool is_taken_ = false;
};

}  // namespace shardwise::command
