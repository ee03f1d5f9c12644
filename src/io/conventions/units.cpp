// The spellings of units and calendars that the CF conventions give for one and the same.
#include <algorithm>
#include <regex>
#include <string>

#include <shardwise/file.hpp>

namespace shardwise {
namespace {

std::string usual_spelling(std::string_view key, std::string_view given) {
  static const std::regex spaces(R"(\s+)");
  std::string text = std::regex_replace(std::string(given), spaces, " ");
  if (text.ends_with(' ')) text.pop_back();
  if (text.starts_with(' ')) text.erase(0, 1);
  if (key == "calendar") {
    for (char& c : text) c = static_cast<char>(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
    return text.empty() || text == "gregorian" ? "standard"
           : text == "365_day"                 ? "noleap"
           : text == "366_day"                 ? "all_leap"
                                               : text;
  }
  // A date may have leading zeros, and a time of 0.
  static const std::regex date(
      R"((\w+?)s? since 0*(\d+)-0?(\d+)-0?(\d+)([ T]0+(:0+){0,2}(\.0*)? ?(Z|UTC)?)?)");
  std::smatch parts;
  return std::regex_match(text, parts, date) ? parts.format("$1s since $2-$3-$4") : text;
}

}  // namespace

bool mean_the_same(std::string_view key, std::string_view a, std::string_view b) {
  constexpr std::size_t longest = 200;  // std::regex takes a frame of the stack for each character.
  return a == b || (std::max(a.size(), b.size()) <= longest &&
                    usual_spelling(key, a) == usual_spelling(key, b));
}

}  // namespace shardwise
