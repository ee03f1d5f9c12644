#include "files/comparison.hpp"

#include <fmt/format.h>
#include <shardwise/elementwise.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "files/attributes.hpp"
#include "frame/display.hpp"
#include "language/source.hpp"

namespace shardwise::command {

Measure Measure::of(const Input& input) {
  return {input.text_attribute("units"), input.text_attribute("calendar")};
}

std::string why_other_measure(const Measure& a, const Measure& b) {
  const auto shown = [](const std::string& text) {
    return text.empty() ? "not given" : in_quotes(text);
  };
  if (!mean_the_same("units", a.units, b.units)) {
    return fmt::format("their units are {} and {}", shown(a.units), shown(b.units));
  }
  if (mean_the_same("calendar", a.calendar, b.calendar)) return {};
  return fmt::format("their calendars are {} and {}", shown(a.calendar), shown(b.calendar));
}

std::string why_other_values(const Input& a, const Input& b) {
  if (a.extents() != b.extents()) {
    return fmt::format("their shapes are {} and {}", shape_text(a.extents()),
                       shape_text(b.extents()));
  }
  // One may lie in the file that is being written, which cannot be streamed.
  constexpr std::int64_t block = 1 << 20;
  const int ranks = a.file().communicator().size();
  std::string why;
  const Extents grain = common_grain(a.grain(block), b.grain(block), 2 * block);
  for_each_region(a.extents(), grain, ranks, block, [&](const Region& region) {
    if (!why.empty()) return;
    const ExactValues x = a.values_of(a.read_stored(region));
    const ExactValues y = b.values_of(b.read_stored(region));
    const Array unequal =
        (x.gaps() != y.gaps()) | ((x.numbers != y.numbers) & logical_not(x.gaps()));
    if (!any(unequal).item<bool>()) return;
    const auto flat = argmax(ravel(unequal)).item<std::int64_t>();
    const auto shown = [&](const ExactValues& side) {
      return ravel(side.gaps()).slice({flat}).item<bool>()
                 ? "a missing value"
                 : values_text(ravel(side.numbers).slice({flat}));
    };
    const Extents index = place_in(region.extents, flat, region.offset);
    const std::string first = shown(x);
    why = fmt::format("they hold {} and {}{}", first, shown(y),
                      index.empty() ? "" : " at " + shape_text(index));
  });
  return why;
}

bool have_same_attributes(const Input& a, const Input& b) {
  const auto values_of = [](const Input& input) {
    std::map<std::string, std::string> values = attribute_values(input.file(), input.stored());
    values.erase("_FillValue");
    return values;
  };
  const std::map<std::string, std::string> first = values_of(a);
  return first == values_of(b);
}

}  // namespace shardwise::command
