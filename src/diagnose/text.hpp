// Taking apart what tools print, and putting together what doctor prints.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardwise::diagnose {

struct Version {
  int major = 0;
  int minor = 0;
  std::optional<int> patch = {};

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees the implied comparisons with 0
  friend auto operator<=>(const Version&, const Version&) = default;
};
std::string to_string(const Version& version);

/// The first "X.Y" or "X.Y.Z" that comes after `marker`.
std::optional<Version> version_after(std::string_view text, std::string_view marker);

/// The first whole number that comes after `marker`, on the same line.
std::optional<int> number_after(std::string_view text, std::string_view marker);

/// Empty parts are kept, so there is always at least one.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trimmed(std::string_view text);

/// In double quotes, with control characters made visible.
std::string in_quotes(std::string_view text);

/// One word of a shell command, quoted only if it must be.
std::string shell_word(std::string_view text);

/// Ascending numbers as "0-3,8".
std::string number_ranges(const std::vector<int>& numbers);

}  // namespace shardwise::diagnose
