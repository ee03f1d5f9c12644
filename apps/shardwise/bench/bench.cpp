#include <fmt/format.h>
#include <unistd.h>
#include <shardwise/shardwise.hpp>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>

#include "bench/measurement.hpp"
#include "frame/ranks.hpp"
#include "frame/signals.hpp"
#include "frame/text.hpp"
#include "subcommands.hpp"

namespace shardwise::command::bench {
namespace {

std::vector<Case> all_cases() {
  std::vector<Case> all;
  for (const auto group : {
           array_cases,
           elementwise_cases,
           reduction_cases,
           order_cases,
           shape_cases,
           linalg_cases,
           factor_cases,
           analysis_cases,
           solver_cases,
           training_cases,
           file_cases,
           collective_cases,
           sweep_cases,
       }) {
    for (Case& one : group()) all.push_back(std::move(one));
  }
  return all;
}

// The named cases and groups, with the limits they are compared with, in the list's order.
std::vector<Case> choose_cases(const std::vector<std::string>& names) {
  std::vector<Case> cases = all_cases();
  std::set<std::string> chosen;
  for (const Case& one : cases) {
    if (names.empty() && !one.on_request) chosen.insert(one.name);
  }
  for (const std::string& name : names) {
    bool found = false;
    for (const Case& one : cases) {
      if (one.name != name && one.group != name) continue;
      chosen.insert({one.name, one.limit});
      found = true;
    }
    if (!found) {
      throw ArgumentError(fmt::format(
          "bench: no case or group is called '{}'; 'shardwise bench --list' names them", name));
    }
  }
  std::erase_if(cases, [&](const Case& one) { return !chosen.contains(one.name); });
  return cases;
}

// A new folder for the cases that write files.
class ScratchFolder {
 public:
  ScratchFolder(const Communicator& comm, const std::string& parent) {
    std::string name = (std::filesystem::path(parent) / "shardwise-bench-XXXXXX").string();
    comm.collectively([&] {
      if (comm.rank() != 0) return;
      if (mkdtemp(name.data()) == nullptr) {
        throw FileError(fmt::format("bench: cannot make a folder in '{}' ({}); give --folder",
                                    parent, std::strerror(errno)));
      }
      removal_.emplace(name);
    });
    path_ = from_first_rank(comm, name);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::optional<Temporary> removal_;
  std::filesystem::path path_;
};

// Bytes a second, or calls a second for a case that measures latency.
double rate_of(const Measurement& result) {
  return static_cast<double>(std::max<std::int64_t>(result.bytes, 1)) / result.seconds;
}

void report_cases(const Session& session, const std::vector<Case>& cases) {
  Table table({{"case"}, {"group"}, {"work"}});
  Json rows = Json::array();
  for (const Case& one : cases) {
    table.add_row({one.name, one.group, one.work});
    rows.push(Json::object({{"name", one.name}, {"group", one.group}, {"work", one.work}}));
  }
  session.report(Json::object({{"cases", rows}}), table.text());
}

void report_measurements(const Session& session, const Setting& setting,
                         const std::vector<Case>& cases,
                         const std::map<std::string, Measurement>& results) {
  constexpr auto right = Table::Align::right;
  Table table({{"case"},
               {"time", right},
               {"GB/s", right},
               {"of limit", right},
               {"limit"},
               {"peak memory", right},
               {"result"},
               {"work"}});
  Json rows = Json::array();
  for (const Case& one : cases) {
    const Measurement& result = results.at(one.name);
    std::optional<double> fraction;
    if (const auto limit = results.find(one.limit); limit != results.end()) {
      fraction = rate_of(result) / rate_of(limit->second);
    }
    table.add_row({one.name, format_seconds(result.seconds),
                   result.bytes > 0 ? fmt::format("{:.1f}", rate_of(result) / 1e9) : "",
                   fraction ? fmt::format("{:.0f}%", 100 * *fraction) : "", one.limit,
                   result.peak_memory ? format_bytes(static_cast<double>(*result.peak_memory)) : "",
                   result.correct ? "right" : "WRONG", one.work});
    rows.push(Json::object({{"name", one.name},
                            {"group", one.group},
                            {"work", one.work},
                            {"seconds", result.seconds},
                            {"bytes", result.bytes},
                            {"limit", fraction ? Json(one.limit) : Json()},
                            {"fraction_of_limit", fraction},
                            {"peak_memory", result.peak_memory},
                            {"correct", result.correct}}));
  }
  const bool on_gpu = setting.device.platform() == Platform::gpu;
  const int ranks = setting.comm.size();
  session.report(Json::object({{"ranks", ranks},
                               {"platform", on_gpu ? "gpu" : "cpu"},
                               {"device", setting.device.kind()},
                               {"dtype", dtype_name(setting.dtype)},
                               {"elements", setting.elements},
                               {"cases", rows}}),
                 fmt::format("{} rank{} on {}; {} {} values an operand\n\n{}", ranks,
                             ranks == 1 ? "" : "s", setting.device.kind(), setting.elements,
                             dtype_name(setting.dtype), table.text()));
}

class Bench final : public ParallelCommand {
  void declare_own(Arguments& arguments) override {
    arguments.positional("CASE", &names_, "Cases or groups to run (default: all but the sweeps)",
                         Arguments::Need::optional);
    arguments.flag("--list", list_, "Name the cases and run nothing");
    arguments.option("--elements", "N", &elements_,
                     "Values in one operand (default: 2^25 on the CPU, 2^28 on a GPU)");
    arguments.option("--dtype", "DTYPE", &dtype_,
                     "float32 or float64 (default: float64 on the CPU, float32 on a GPU)");
    arguments.option("--repeat", "N", &repeat_, "Timed batches; the median counts (default: 5)");
    arguments.option("--folder", "PATH", &folder_, "Where to write files (default: here)");
    arguments.examples(
        "SHARDWISE_DEVICE=cpu or gpu chooses the device.\n\n"
        "  mpirun -np 2 shardwise bench arrays");
  }

  Status run(const Session& session) override {
    const std::vector<Case> cases = choose_cases(names_);
    if (list_) {
      report_cases(session, names_.empty() ? all_cases() : cases);
      return Status::done;
    }
    if (repeat_ < 1 || repeat_ > 1000000) {
      throw ArgumentError(fmt::format("bench: --repeat must be 1 to 1000000, not {}", repeat_));
    }
    Setting setting = chosen_setting(session.comm());
    std::optional<ScratchFolder> folder;
    if (std::ranges::any_of(cases, [](const Case& one) { return one.group == "files"; })) {
      setting.folder = folder.emplace(session.comm(), folder_).path();
    }

    std::map<std::string, Measurement> results;
    bool all_correct = true;
    {
      Progress progress(session.comm());
      for (const Case& one : cases) {
        progress.update(one.name, static_cast<double>(results.size()),
                        static_cast<double>(cases.size()));
        results[one.name] = measure(one, setting, repeat_);
        all_correct = all_correct && results[one.name].correct;
      }
    }
    report_measurements(session, setting, cases, results);
    return all_correct ? Status::done : Status::found_problem;
  }

  Setting chosen_setting(const Communicator& comm) const {
    const bool on_gpu = default_backend() == Platform::gpu;
    const std::string dtype = dtype_.value_or(on_gpu ? "float32" : "float64");
    if (dtype != "float32" && dtype != "float64") {
      throw ArgumentError(
          fmt::format("bench: --dtype must be float32 or float64, not '{}'", dtype));
    }
    const std::int64_t elements = elements_.value_or(std::int64_t{1} << (on_gpu ? 28 : 25));
    if (elements < 4096) {
      throw ArgumentError(fmt::format("bench: --elements must be 4096 or more, not {}", elements));
    }
    return {.comm = comm,
            .device = default_device(),
            .dtype = dtype == "float32" ? float32 : float64,
            .elements = elements,
            .folder = {}};
  }

  std::vector<std::string> names_;
  bool list_ = false;
  std::optional<std::int64_t> elements_;
  std::optional<std::string> dtype_;
  int repeat_ = 5;
  std::string folder_ = ".";
};

}  // namespace
}  // namespace shardwise::command::bench

std::unique_ptr<shardwise::command::Command> shardwise::command::make_bench() {
  return std::make_unique<bench::Bench>();
}
