#include <fmt/format.h>
#include <shardwise/shardwise.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "files/input.hpp"
#include "files/scratch.hpp"
#include "files/streaming.hpp"
#include "frame/display.hpp"
#include "frame/dtype_kind.hpp"
#include "frame/text.hpp"
#include "subcommands.hpp"

namespace shardwise::command {
namespace {

// In float64 or complex128, where a difference of narrower values cannot wrap or overflow.
Array widened(const Array& x) { return x.astype(promote_types(x.dtype(), float64)); }

// |a - b| in float64. Integers go by halves, since float64 cannot tell neighbours above 2^53 apart.
Array distance_between(const Array& a, const Array& b) {
  if (is_inexact(a.dtype()) || is_inexact(b.dtype())) return abs(widened(a) - widened(b));
  constexpr std::int64_t half = std::int64_t{1} << 32;
  const Array x = a.dtype() == uint64 ? a : a.astype(int64);
  const Array y = b.dtype() == uint64 ? b : b.astype(int64);
  return abs((widened(x >> 32) - widened(y >> 32)) * half +
             (widened(x & (half - 1)) - widened(y & (half - 1))));
}

struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// How far apart the values are where they do not agree, and -1 elsewhere.
Array badness_of(const ExactValues& a, const ExactValues& b, const Tolerance& tolerance) {
  const Array has_gap = a.gaps() | b.gaps();
  const Array distance = distance_between(a.numbers, b.numbers);
  Array is_near = a.numbers == b.numbers;
  if (tolerance.relative > 0 || tolerance.absolute > 0) {
    const Array allowed = tolerance.absolute + tolerance.relative * abs(widened(b.numbers));
    is_near = is_near | ((distance <= allowed) & isfinite(b.numbers));
  }
  // A NaN against a number is as bad as can be.
  constexpr double unbounded = std::numeric_limits<double>::infinity();
  return where(where(has_gap, a.gaps() & b.gaps(), is_near), -1.0,
               where(has_gap | isnan(distance), unbounded, distance));
}

struct Differences {
  /// Collective. Takes in a region of the arrays.
  void add(const Array& badness, const Region& region) {
    SharedPasses one_pass;
    const Array differing = count_nonzero(badness >= 0);
    const Array largest = max(badness);
    const Array first = argmax(badness);
    one_pass.finish();
    count += differing.item<std::int64_t>();
    const auto own = largest.item<double>();
    const Extents own_place = place_in(region.extents, first.item<std::int64_t>(), region.offset);
    if (own < worst || (own == worst && own_place > place)) return;
    worst = own;
    place = own_place;
  }

  std::int64_t count = 0;
  double worst = -1;
  Extents place = {};  ///< The first, in C order, of the largest difference.
};

Array read_one(const Input& input, const Extents& place) {
  const Array box = input.read_stored({.offset = place, .extents = Extents(place.size(), 1)});
  const ExactValues one = input.values_of(box.slice(std::vector<Selector>(place.size(), 0)));
  const bool is_missing = one.missing.has_value() && one.missing.item<bool>();
  return is_missing ? full({}, std::numeric_limits<double>::quiet_NaN()) : one.numbers;
}

Json side_json(const Input& input) {
  return Json::object(
      {{"array", input.text()}, {"dtype", dtype_name(input.dtype())}, {"shape", input.extents()}});
}

class Diff final : public FileCommand {
  void declare_own(Arguments& arguments) override {
    arguments.positional("A", &first_, "FILE:/path or FILE.npy, with an optional [selection]",
                         Arguments::Need::required);
    arguments.positional("B", &second_, "The reference, named likewise", Arguments::Need::required);
    arguments.option("--rtol", "X", &tolerance_.relative, "Relative tolerance (default: 0)");
    arguments.option("--atol", "X", &tolerance_.absolute, "Absolute tolerance (default: 0)");
    options_.declare(arguments);
    options_.declare_block(arguments);
    options_.declare_join_axis(arguments);
    arguments.examples(
        "  shardwise diff new.h5:/u old.h5:/u --rtol 1e-6\n\n"
        "Values agree when |a - b| <= atol + rtol * |b|, or both are missing or NaN. The exit\n"
        "status is 0 if all agree, and 1 if some or the shapes differ.");
  }

  Status run(const Session& session) override {
    for (const double bound : {tolerance_.relative, tolerance_.absolute}) {
      if (!std::isfinite(bound) || bound < 0) {
        throw ArgumentError(
            fmt::format("diff: a tolerance is finite and 0 or more, not {}", bound));
      }
    }
    Input a(session.comm(), first_, options_);
    Input b(session.comm(), second_, options_);
    a.unpack_as_precisely_as(b);
    b.unpack_as_precisely_as(a);
    const bool same_shape = a.extents() == b.extents();
    Json document = Json::object({{"a", side_json(a)},
                                  {"b", side_json(b)},
                                  {"same_shape", same_shape},
                                  {"count", same_shape ? Json(a.size()) : Json()},
                                  {"differing", Json()},
                                  {"worst", Json()}});
    if (!same_shape) {
      session.report(document, fmt::format("the shapes differ: {} and {}\n",
                                           shape_text(a.extents()), shape_text(b.extents())));
      return Status::found_problem;
    }

    for (const Input* side : {&a, &b}) side->require_sensible_size();
    const Differences differences = compare(session, a, b);
    const std::int64_t count = differences.count;
    document.set("differing", count);
    std::string text = fmt::format("{} of {} values differ\n", count, a.size());
    if (count > 0) {
      const Extents& place = differences.place;
      const Array x = read_one(a, place);
      const Array y = read_one(b, place);
      const auto distance = distance_between(x, y).item<double>();
      document.set("worst", Json::object({{"index", place},
                                          {"a", values_json(x)},
                                          {"b", values_json(y)},
                                          {"difference", distance}}));
      text += fmt::format("worst at {}: {} and {}, {:.6g} apart\n", shape_text(place),
                          values_text(x), values_text(y), distance);
    }
    session.report(document, text);
    return count > 0 ? Status::found_problem : Status::done;
  }

  Differences compare(const Session& session, const Input& a, const Input& b) const {
    const Progress progress(session.comm());
    Differences differences;
    const Extents grain = b.grain(block_of(b));
    const Counterpart reference{grain, volume(grain) > volume(a.grain(block_of(a))),
                                temporary_folder()};
    take_beside(a, reference, [&](const Region& region, const Array& x) {
      const Array y = is_streamed(x) ? b.stream_stored() : b.read_stored(region);
      differences.add(badness_of(a.values_of(x), b.values_of(y), tolerance_), region);
    });
    return differences;
  }

  std::string first_;
  std::string second_;
  Tolerance tolerance_;
  InputOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_diff() { return std::make_unique<Diff>(); }

}  // namespace shardwise::command
