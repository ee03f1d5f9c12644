#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "diagnose/judge.hpp"

namespace shardwise::diagnose {
namespace {

std::string ranks_text(const std::vector<int>& ranks) {
  return fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", number_ranges(ranks));
}

void judge_idle_gpus(const std::vector<comm::Assignment>& assignments, Findings& findings) {
  struct Node {
    std::string host;
    std::set<std::string> seen;
    std::set<std::string> used;
  };
  std::map<int, Node> nodes;
  for (const comm::Assignment& assignment : assignments) {
    Node& node = nodes[assignment.node];
    node.host = assignment.host;
    node.seen.insert(assignment.view.begin(), assignment.view.end());
    node.used.insert(assignment.gpu());
  }
  for (const auto& [number, node] : nodes) {
    if (node.used.size() >= node.seen.size()) continue;
    findings.push_back(
        {Severity::warning, "binding",
         fmt::format("no rank uses {} of the {} visible GPUs on {}",
                     node.seen.size() - node.used.size(), node.seen.size(), node.host),
         fmt::format("start a rank for each GPU: mpirun --map-by ppr:{0}:node, or srun "
                     "--ntasks-per-node={0}",
                     node.seen.size())});
  }
}

void judge_binding(const std::vector<comm::Assignment>& assignments, bool under_slurm,
                   Findings& findings) {
  std::vector<int> blind;
  for (std::size_t rank = 0; rank < assignments.size(); ++rank) {
    if (assignments[rank].view.empty()) blind.push_back(static_cast<int>(rank));
  }
  if (blind.size() == assignments.size()) return;
  if (!blind.empty()) {
    findings.push_back(
        {Severity::warning, "binding",
         fmt::format("no GPU is visible to {}, so all ranks use the CPU", ranks_text(blind)),
         "run on nodes that all have GPUs; under Slurm, ask for --gres=gpu:N"});
    return;
  }
  if (!assignments.front().ordinal) {
    findings.push_back({Severity::ok, "binding", "GPUs are visible, but this job uses the CPU"});
    return;
  }
  if (const auto sharing = comm::find_sharing(assignments, under_slurm)) {
    findings.push_back({Severity::warning, "binding", sharing->text, sharing->remedy});
  } else {
    findings.push_back({Severity::ok, "binding", "each rank has a GPU of its own"});
  }
  judge_idle_gpus(assignments, findings);
}

void judge_versions(const std::vector<RankSummary>& ranks, Findings& findings) {
  std::map<std::string, std::map<std::string, std::vector<int>>> users;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    for (const auto& [library, version] : ranks[rank].versions) {
      users[library][version].push_back(static_cast<int>(rank));
    }
  }
  bool alike = true;
  for (const auto& [library, versions] : users) {
    if (versions.size() == 1) continue;
    alike = false;
    std::vector<std::string> parts;
    for (const auto& [version, holders] : versions) {
      parts.push_back(fmt::format("{} on {}", version, ranks_text(holders)));
    }
    // These speak to their own kind on other ranks. The others only make results differ.
    const bool must_match = library == "MPI" || library == "NCCL" || library == "HDF5";
    findings.push_back({must_match ? Severity::problem : Severity::warning, "versions",
                        fmt::format("ranks differ in {}: {}", library, fmt::join(parts, "; ")),
                        library == "the driver"
                            ? "install the same driver on every node"
                            : "load the same modules everywhere, and pass them on: mpirun -x PATH "
                              "-x LD_LIBRARY_PATH"});
  }
  if (alike && ranks.size() > 1) {
    findings.push_back({Severity::ok, "versions", "no library differs between ranks"});
  }
}

}  // namespace

std::map<std::string, std::string> library_versions(const Facts& facts) {
  std::map<std::string, std::string> versions{{"MPI", facts.host.mpi},
                                              {"HDF5", to_string(facts.host.hdf5)}};
  const auto add = [&](const char* name, const std::optional<Component>& library) {
    if (library) versions[name] = to_string(library->version);
  };
  add("NVRTC", facts.cuda.nvrtc);
  add("NCCL", facts.cuda.nccl);
  add("cuBLAS", facts.cuda.cublas);
  add("cuFFT", facts.cuda.cufft);
  add("cuSOLVER", facts.cuda.cusolver);
  if (!facts.driver.release.empty()) versions["the driver"] = facts.driver.release;
  return versions;
}

Findings judge_job(const std::vector<RankSummary>& ranks, bool under_slurm) {
  std::vector<comm::Assignment> assignments;
  assignments.reserve(ranks.size());
  for (const RankSummary& rank : ranks) assignments.push_back(rank.assignment);
  Findings findings;
  judge_binding(assignments, under_slurm, findings);
  judge_versions(ranks, findings);
  return findings;
}

Findings merge_findings(const std::vector<Findings>& by_rank) {
  Findings merged;
  std::map<std::tuple<std::string, std::string, std::string>, std::size_t> places;
  std::map<std::string, std::size_t> topics;
  for (std::size_t rank = 0; rank < by_rank.size(); ++rank) {
    for (const Finding& finding : by_rank[rank]) {
      const auto [place, is_new] =
          places.try_emplace({finding.topic, finding.text, finding.remedy}, merged.size());
      if (is_new) merged.push_back(finding);
      Finding& kept = merged[place->second];
      kept.severity = std::max(kept.severity, finding.severity);
      if (kept.ranks.empty() || kept.ranks.back() != static_cast<int>(rank)) {
        kept.ranks.push_back(static_cast<int>(rank));
      }
      topics.try_emplace(finding.topic, topics.size());
    }
  }
  for (Finding& finding : merged) {
    if (finding.ranks.size() == by_rank.size()) finding.ranks.clear();
  }
  std::stable_sort(merged.begin(), merged.end(), [&](const Finding& a, const Finding& b) {
    return topics[a.topic] < topics[b.topic];
  });
  return merged;
}

}  // namespace shardwise::diagnose
