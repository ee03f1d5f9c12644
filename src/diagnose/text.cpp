#include "diagnose/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstddef>

namespace shardwise::diagnose {
namespace {

// Removes a leading whole number from `text` and returns it.
std::optional<int> take_number(std::string_view& text) {
  int number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(rest - text.data()));
  return number;
}

std::optional<int> take_dotted_number(std::string_view& text) {
  if (!text.starts_with('.')) return std::nullopt;
  text.remove_prefix(1);
  return take_number(text);
}

// The rest of the marker's line, from its first digit on.
std::string_view digits_after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + marker.size());
  text = text.substr(0, text.find('\n'));
  return text.substr(std::min(text.find_first_of("0123456789"), text.size()));
}

}  // namespace

std::string to_string(const Version& version) {
  return version.patch ? fmt::format("{}.{}.{}", version.major, version.minor, *version.patch)
                       : fmt::format("{}.{}", version.major, version.minor);
}

std::optional<Version> version_after(std::string_view text, std::string_view marker) {
  std::string_view rest = digits_after(text, marker);
  const auto major = take_number(rest);
  const auto minor = take_dotted_number(rest);
  if (!major || !minor) return std::nullopt;
  return Version{*major, *minor, take_dotted_number(rest)};
}

std::optional<int> number_after(std::string_view text, std::string_view marker) {
  std::string_view rest = digits_after(text, marker);
  return take_number(rest);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t at = text.find(separator); at != std::string_view::npos;
       at = text.find(separator)) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n\v\f";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string in_quotes(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (c == '\r') {
      quoted += "\\r";
    } else if (std::iscntrl(static_cast<unsigned char>(c)) != 0) {
      quoted += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string shell_word(std::string_view text) {
  const auto plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("/._-+,:@").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + '\'';
}

std::string number_ranges(const std::vector<int>& numbers) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0; first < numbers.size();) {
    std::size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(last == first ? std::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
    first = last + 1;
  }
  return fmt::to_string(fmt::join(ranges, ","));
}

}  // namespace shardwise::diagnose
