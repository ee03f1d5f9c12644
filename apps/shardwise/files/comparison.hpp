// Whether two arrays say the same. A reason why they do not is empty if they do.
#pragma once

#include <string>

#include "files/input.hpp"

namespace shardwise::command {

/// The attributes that say what an array's values measure. An absent one is empty.
struct Measure {
  std::string units = {};
  std::string calendar = {};

  /// Collective.
  static Measure of(const Input& input);
  bool is_stated() const { return !units.empty() || !calendar.empty(); }
};

/// Local.
std::string why_other_measure(const Measure& a, const Measure& b);

/// Collective. A missing value equals only another.
std::string why_other_values(const Input& a, const Input& b);

/// Collective. Whether their attributes have the same values, but for `_FillValue`.
bool have_same_attributes(const Input& a, const Input& b);

}  // namespace shardwise::command
