#include "core/launcher.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <string_view>

#include <shardwise/error.hpp>

#include "core/settings.hpp"
#include "core/text.hpp"

namespace shardwise::core {
namespace {

std::optional<int> whole_number(const std::string& text) {
  const std::optional<int> number = parse_number<int>(text);
  return number >= 0 ? number : std::nullopt;
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

int launcher_local_rank(const Environment& environment) {
  // Slurm's comes last: under mpirun in a batch script it is 0 in every rank.
  for (const char* name :
       {"OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
        "PALS_LOCAL_RANKID", "FLUX_TASK_LOCAL_ID", "JSM_NAMESPACE_LOCAL_RANK", "SLURM_LOCALID"}) {
    const auto found = environment.find(name);
    if (found == environment.end() || found->second.empty()) continue;
    if (const std::optional<int> rank = whole_number(found->second)) return *rank;
    throw ArgumentError(fmt::format(
        "bind: {} should be a local rank, a number from 0 up, but is {}; unset it or correct it",
        name, quote(found->second)));
  }
  return 0;
}

std::optional<LauncherMismatch> find_launcher_mismatch(const Environment& environment,
                                                       std::string_view mpi) {
  struct Sign {
    const char* variable;
    const char* launcher;
  };
  // SLURM_NTASKS would not do: a batch script has it too, and a bare program there is rightly
  // alone.
  constexpr std::array<Sign, 5> signs{{{"OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun"},
                                       {"MV2_COMM_WORLD_SIZE", "MVAPICH's launcher"},
                                       {"PMI_SIZE", "a PMI launcher, such as MPICH's mpiexec"},
                                       {"FLUX_JOB_SIZE", "Flux"},
                                       {"SLURM_STEP_NUM_TASKS", "srun"}}};
  for (const Sign& sign : signs) {
    const auto found = environment.find(sign.variable);
    if (found == environment.end()) continue;
    const std::optional<int> processes = whole_number(found->second);
    if (!processes) continue;
    if (*processes <= 1) return std::nullopt;
    const auto step = environment.find(signs.back().variable);
    return LauncherMismatch{
        fmt::format(
            "{} started {} processes ({}={}), but each is a world of one: the launcher does "
            "not belong to {}",
            sign.launcher, *processes, sign.variable, *processes, mpi),
        step != environment.end() && step->second == found->second
            ? "srun --mpi=pmix ..., or another type that srun --mpi=list shows"
            : fmt::format("use the mpirun of {}; which -a mpirun shows the candidates", mpi)};
  }
  return std::nullopt;
}

}  // namespace shardwise::core
