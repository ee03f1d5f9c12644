#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "diagnose/judge.hpp"

namespace shardwise::diagnose {
namespace {

constexpr const char* visibility_variable = "CUDA_VISIBLE_DEVICES";

std::string entry_verdict(const Facts& facts, const VisibleEntry& entry, int ordinal) {
  switch (entry.fate) {
    case EntryFate::kept: {
      const std::string gpu =
          entry.name.find('-') == std::string::npos ? "GPU " + entry.name : entry.name;
      return fmt::format("{}{}{}", gpu, ordinal >= 0 ? fmt::format(", as cuda:{}", ordinal) : "",
                         entry.ignored.empty() ? ""
                                               : "; only the leading digits count, and " +
                                                     in_quotes(entry.ignored) + " is ignored");
    }
    case EntryFate::malformed:
      return "dropped, as it is neither an index nor GPU- or MIG- and a UUID; the list ends here";
    case EntryFate::absent:
      return fmt::format(
          "dropped, as there is no such GPU{}; the list ends here",
          facts.installed ? fmt::format(" among the {} here", facts.installed->size()) : "");
    case EntryFate::ambiguous:
      return "dropped, as several UUIDs begin that way; the list ends here";
    case EntryFate::mixed:
      return "dropped, as indices and UUIDs cannot be mixed; the list ends here";
    case EntryFate::repeated:
      return "a repeat, so the driver refuses the whole list and shows no GPU";
    case EntryFate::unreached:
      break;
  }
  return "dropped, as the list has ended";
}

// The same list without what the driver would stumble over.
std::string mended_list_command(const Facts& facts, const std::vector<VisibleEntry>& entries) {
  std::vector<std::string> names;
  for (const VisibleEntry& entry : entries) {
    if (entry.name.empty()) continue;
    std::vector<std::string> longer = names;
    longer.push_back(entry.name);
    const std::string list = fmt::to_string(fmt::join(longer, ","));
    if (visible_names(read_visible_devices(list, facts.installed)) == longer) {
      names = std::move(longer);
    }
  }
  if (names.empty()) return fmt::format("unset {}", visibility_variable);
  return fmt::format("export {}={}", visibility_variable,
                     shell_word(fmt::to_string(fmt::join(names, ","))));
}

bool hides_on_purpose(std::string_view value) {
  return value.empty() || value == "-1" || value == "NoDevFiles";  // The last is Slurm's.
}

Severity list_severity(const Facts& facts, std::string_view value,
                       const std::vector<VisibleEntry>& entries) {
  const auto is_repeat = [](const VisibleEntry& e) { return e.fate == EntryFate::repeated; };
  if (std::any_of(entries.begin(), entries.end(), is_repeat)) return Severity::problem;
  const bool has_gpu = facts.installed ? !facts.installed->empty() : facts.driver.has_device_files;
  if (hides_on_purpose(value)) return has_gpu ? Severity::warning : Severity::ok;
  if (visible_names(entries).empty()) return has_gpu ? Severity::problem : Severity::warning;
  const auto is_harmless = [&](const VisibleEntry& e) {
    const bool after_last_comma = &e == &entries.back() && e.text.empty();
    return (e.fate == EntryFate::kept && e.ignored.empty()) || after_last_comma;
  };
  return std::all_of(entries.begin(), entries.end(), is_harmless) ? Severity::ok
                                                                  : Severity::warning;
}

// CUDA numbers the fastest GPU first, nvidia-smi by PCI address. They part only if GPUs differ.
bool indices_may_differ(const Facts& facts) {
  if (!facts.installed || facts.variable("CUDA_DEVICE_ORDER") == "PCI_BUS_ID") return false;
  std::set<std::string> kinds;
  for (const InstalledGpu& gpu : *facts.installed) kinds.insert(gpu.kind);
  return kinds.size() > 1;
}

// Whether the driver has started, or has failed to only for want of a GPU.
bool driver_has_counted(const Facts& facts) {
  const int status = facts.driver.init_status.value_or(-1);
  return status == 0 || status == init_found_no_gpu;
}

// The driver's own count says where the list ended, also where nvidia-smi is missing or sees more.
std::vector<VisibleEntry> entries_as_counted(const Facts& facts, const std::string& value) {
  std::vector<VisibleEntry> entries = read_visible_devices(value, facts.installed);
  const std::size_t counted = facts.visible.size();
  if (!driver_has_counted(facts) || counted >= visible_names(entries).size() ||
      (counted > 0 && value.starts_with("MIG-"))) {
    return entries;
  }
  for (std::size_t i = counted; i < entries.size(); ++i) {
    entries[i] = {entries[i].text, i == counted ? EntryFate::absent : EntryFate::unreached};
  }
  return entries;
}

Finding judge_list(const Facts& facts, const std::string& value) {
  const std::vector<VisibleEntry> entries = entries_as_counted(facts, value);
  const std::size_t shown = visible_names(entries).size();
  Finding finding{list_severity(facts, value, entries), visibility_variable};

  const char* verb = facts.installed || driver_has_counted(facts) ? "shows" : "asks for";
  finding.text = shown == 0 ? in_quotes(value) + " hides every GPU"
                            : fmt::format("{} {} {} GPU{}", in_quotes(value), verb, shown,
                                          shown == 1 ? "" : "s");
  if (shown > 0 && facts.installed && shown < facts.installed->size()) {
    finding.text += fmt::format(" of the {} here", facts.installed->size());
  }
  if (!hides_on_purpose(value)) {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      finding.text +=
          fmt::format("\n{}: {}", in_quotes(entries[i].text),
                      entry_verdict(facts, entries[i], i < shown ? static_cast<int>(i) : -1));
    }
  }
  if (finding.severity != Severity::ok) finding.remedy = mended_list_command(facts, entries);

  if (value.starts_with("MIG-") && !facts.visible.empty() && facts.visible.size() < shown) {
    finding.text +=
        fmt::format("\na process sees only {} of these instances", facts.visible.size());
    finding.severity = Severity::warning;
    finding.remedy = "give each rank one instance: mpirun shardwise bind -- PROGRAM";
  }
  return finding;
}

}  // namespace

Findings judge_visibility(const Facts& facts) {
  const auto value = facts.variable(visibility_variable);
  Findings findings{
      value ? judge_list(facts, *value)
            : Finding{Severity::ok, visibility_variable, "not set, so it hides no GPU"}};
  if (indices_may_differ(facts) && !value.value_or("").starts_with("GPU-")) {
    findings.push_back({Severity::warning, visibility_variable,
                        "this machine's GPUs differ, so CUDA's indices may not be nvidia-smi's",
                        "export CUDA_DEVICE_ORDER=PCI_BUS_ID"});
  }
  return findings;
}

}  // namespace shardwise::diagnose
