#include <fmt/format.h>
#include <shardwise/shardwise.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "files/input.hpp"
#include "files/streaming.hpp"
#include "frame/display.hpp"
#include "frame/dtype_kind.hpp"
#include "frame/text.hpp"
#include "subcommands.hpp"

namespace shardwise::command {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// What NumPy's nanmin, nanmax, nanmean and nanstd give.
class Summary {
 public:
  explicit Summary(const Array& x) {
    if (x.size() == 0) return;
    all_ = stats(x);
    nans_ = all_.nans.item<std::int64_t>();
    if (std::isinf(all_.min.item<double>()) || std::isinf(all_.max.item<double>())) {
      SharedPasses one_pass;
      const Array above = count_nonzero(x == infinity);
      const Array below = count_nonzero(x == -infinity);
      all_ = stats(where(isinf(x), not_a_number, x));
      one_pass.finish();
      above_ = above.item<std::int64_t>();
      below_ = below.item<std::int64_t>();
    }
    finite_ = all_.count.item<std::int64_t>();
  }

  std::int64_t finite() const { return finite_; }
  std::int64_t nans() const { return nans_; }
  std::int64_t infinities() const { return above_ + below_; }
  /// The range of the finite values, of which there must be some.
  std::pair<double, double> finite_range() const {
    return {all_.min.item<double>(), all_.max.item<double>()};
  }

  Array lowest() const { return end(all_.min, below_, above_, -infinity); }
  Array highest() const { return end(all_.max, above_, below_, infinity); }

  double average() const {
    if (infinities() == 0) return finite_ > 0 ? all_.mean.item<double>() : not_a_number;
    if (above_ > 0 && below_ > 0) return not_a_number;
    return above_ > 0 ? infinity : -infinity;
  }

  double deviation() const {
    if (infinities() > 0 || finite_ == 0) return not_a_number;
    return std::sqrt(all_.var.item<double>());
  }

 private:
  Array end(const Array& finite_end, std::int64_t beyond, std::int64_t opposite,
            double bound) const {
    if (beyond > 0) return full({}, bound);
    if (finite_ > 0) return finite_end;
    return full({}, opposite > 0 ? -bound : not_a_number);
  }

  std::int64_t finite_ = 0;
  std::int64_t nans_ = 0;
  std::int64_t above_ = 0;
  std::int64_t below_ = 0;
  shardwise::Stats all_;  // Of the finite values.
};

struct Histogram {
  std::vector<double> edges;
  std::vector<std::int64_t> counts;
};

std::string bar_chart(const Histogram& chart) {
  constexpr double longest_bar = 40;
  // Enough digits to tell neighbouring edges apart, and to write a moderate one without an
  // exponent.
  const double reach = std::max(std::abs(chart.edges.front()), std::abs(chart.edges.back()));
  const double step = chart.edges[1] - chart.edges[0];
  const double least = reach > 1e3 && reach < 1e9 ? std::log10(reach) + 1 : 4;
  const int digits =
      step > 0 ? static_cast<int>(std::clamp(std::log10(reach / step) + 3, least, 17.0)) : 17;
  const auto most = static_cast<double>(*std::ranges::max_element(chart.counts));
  constexpr auto right = Table::Align::right;
  Table table({{"from", right}, {"to", right}, {"count", right}, {""}});
  for (std::size_t bin = 0; bin < chart.counts.size(); ++bin) {
    const double length = std::ceil(longest_bar * static_cast<double>(chart.counts[bin]) / most);
    table.add_row({fmt::format("{:.{}g}", chart.edges[bin], digits),
                   fmt::format("{:.{}g}", chart.edges[bin + 1], digits),
                   std::to_string(chart.counts[bin]),
                   std::string(static_cast<std::size_t>(length), '#')});
  }
  return table.text();
}

Histogram count_in_bins(const Array& x, const Summary& summary, int bins) {
  const auto [low, high] = summary.finite_range();
  if (low == high) return {{low, high}, {summary.finite()}};
  // A power of two scales exactly, and keeps the width of the range and its inverse finite.
  const double scale = std::isinf(high - low) ? 0.5 : high - low < 0x1p-900 ? 0x1p200 : 1;
  std::vector<double> edges = linspace(low * scale, high * scale, bins + 1).to_vector<double>();
  for (double& edge : edges) edge /= scale;
  return {edges, histogram(x, array(edges)).counts.to_vector<std::int64_t>()};
}

void report_summary(const Session& session, const Input& input, const Summary& summary,
                    const std::optional<Histogram>& chart) {
  const bool magnitudes = kind_of(input.dtype()) == DTypeKind::complex;
  Table table({{""}, {""}});
  table.add_row({"count", std::to_string(input.size())});
  table.add_row({"nans", std::to_string(summary.nans())});
  if (summary.infinities() > 0) table.add_row({"infinities", std::to_string(summary.infinities())});
  table.add_row({"min", values_text(summary.lowest())});
  table.add_row({"max", values_text(summary.highest())});
  table.add_row({"mean", fmt::format("{:.12g}", summary.average())});
  table.add_row({"std", fmt::format("{:.12g}", summary.deviation())});
  session.report(
      Json::object(
          {{"array", input.text()},
           {"dtype", dtype_name(input.dtype())},
           {"shape", input.extents()},
           {"of_magnitudes", magnitudes},
           {"count", input.size()},
           {"nans", summary.nans()},
           {"infinities", summary.infinities()},
           {"min", values_json(summary.lowest())},
           {"max", values_json(summary.highest())},
           {"mean", summary.average()},
           {"std", summary.deviation()},
           {"histogram",
            chart ? Json::object({{"edges", chart->edges}, {"counts", chart->counts}}) : Json()}}),
      fmt::format("{}  {} {}{}\n{}{}", printable(input.text()), dtype_name(input.dtype()),
                  shape_text(input.extents()), magnitudes ? ", magnitudes" : "", table.text(),
                  chart ? '\n' + bar_chart(*chart) : ""));
}

class Stats final : public FileCommand {
  void declare_own(Arguments& arguments) override {
    arguments.positional("ARRAY", &name_, "FILE:/path or FILE.npy, with an optional [selection]",
                         Arguments::Need::required);
    arguments.option("--bins", "N", &bins_,
                     "Bins of the histogram (default: 20); 0 saves its pass over the file");
    options_.declare(arguments);
    options_.declare_block(arguments);
    options_.declare_join_axis(arguments);
    arguments.examples("  shardwise stats 'vis.h5:/v[:, 300:1100]' --bins 10");
  }

  Status run(const Session& session) override {
    if (bins_ < 0 || bins_ > 1000000) {
      throw ArgumentError(fmt::format("stats: --bins takes 0 to 1000000, not {}", bins_));
    }
    const Input input(session.comm(), name_, options_);
    input.require_sensible_size();
    std::optional<Progress> progress(session.comm());
    Array x = input.stream();
    if (kind_of(x.dtype()) == DTypeKind::complex) x = abs(x);
    const Summary summary(x);
    std::optional<Histogram> chart;
    if (bins_ > 0 && summary.finite() > 0)
      chart = count_in_bins(x, summary, static_cast<int>(bins_));
    progress.reset();
    report_summary(session, input, summary, chart);
    return Status::done;
  }

  std::string name_;
  std::int64_t bins_ = 20;
  InputOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_stats() { return std::make_unique<Stats>(); }

}  // namespace shardwise::command
