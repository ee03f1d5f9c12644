#include "comm/gpu/route.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "comm/gpu/nccl_link.hpp"
#include "comm/gpu/probe.hpp"
#include "comm/gpu/records.hpp"
#include "comm/gpu/two_level_link.hpp"
#include "comm/settings.hpp"

namespace shardwise::comm {
namespace {

// NCCL takes tens of seconds to start on a large node.
constexpr double nccl_start_seconds = 120;

bool ranks_share_a_gpu(Group& group, const Device& device) {
  const std::vector<std::string> uuids = group.all_gather(device.uuid());
  std::set<std::pair<int, std::string>> distinct;
  for (int rank = 0; rank < group.size(); ++rank)
    distinct.emplace(group.node_of(rank), uuids[rank]);
  return distinct.size() < uuids.size();
}

std::string nccl_remedy(bool shared) {
  if (shared) return "NCCL needs a GPU for each rank";
  if (std::getenv("SLURM_JOB_ID") != nullptr) {
    return "if Slurm hides the other ranks' GPUs, give srun --gpu-bind=none or "
           "--gres-flags=allow-task-sharing; NCCL_DEBUG=WARN shows more";
  }
  return "NCCL_DEBUG=WARN shows more";
}

// The node's NCCL group, where it is wanted and works. Otherwise `report` says why not.
std::optional<NcclProbe> try_nccl(Group& group, const Device& device, Transport wanted,
                                  RouteReport& report) {
  const bool has_neighbours = group.node_count() < group.size();
  if (!has_neighbours || (wanted != Transport::automatic && wanted != Transport::nccl)) return {};
  // NCCL refuses a shared GPU unless NCCL_HOSTID differs by rank, so it is tried only on demand.
  const bool shared = ranks_share_a_gpu(group, device);
  if (shared && wanted == Transport::automatic) return {};

  if (const auto absence = first_complaint(group, backend::nccl_facts().absence)) {
    report.setback = "NCCL is not usable: " + *absence;
    report.remedy = "add the folder of NCCL 2.14 or later to LD_LIBRARY_PATH";
    return {};
  }
  const double seconds =
      std::min(nccl_start_seconds, settings().timeout.value_or(nccl_start_seconds));
  NcclProbe probe = probe_nccl(group, device, seconds);
  if (!probe.failure) return probe;
  report.setback = "NCCL failed its probe: " + *probe.failure;
  report.remedy = nccl_remedy(shared);
  return {};
}

bool try_direct_mpi(Group& group, const Device& device, Transport wanted, RouteReport& report) {
  const bool named = wanted == Transport::cuda_mpi;
  if (wanted == Transport::staged || !(named || settings().cuda_aware_mpi)) return false;
  const auto failure = probe_direct_mpi(group, device);
  if (failure && report.setback.empty()) {
    report.setback = named ? "the transport is set to cuda-mpi, but " + *failure
                           : "SHARDWISE_CUDA_AWARE_MPI is 1, but " + *failure;
    report.remedy = std::string("use an MPI built with CUDA, or unset ") +
                    (named ? "SHARDWISE_TRANSPORT" : "SHARDWISE_CUDA_AWARE_MPI");
  }
  return !failure;
}

}  // namespace

Route choose_route(Group& group, const Device& device, Transport wanted) {
  Route route;
  backend::Backend& memory = backend::of(device);
  std::optional<NcclProbe> probe = try_nccl(group, device, wanted, route.report);
  if (probe && group.node_count() == 1) {
    route.link = make_nccl_link(group, memory, ranks_on_my_node(group), std::move(probe->nccl));
    route.report.name = "nccl";
    return route;
  }

  const bool direct = try_direct_mpi(group, device, wanted, route.report);
  const LinkMaker make_mpi_link = direct ? make_direct_link : make_staged_link;
  route.report.name = direct ? "cuda-mpi" : "staged";
  if (!probe) {
    route.link = make_mpi_link(group, memory, all_ranks(group));
    return route;
  }

  // A rank that is alone on its node has no NCCL group, and nobody to exchange with there.
  std::vector<int> node = ranks_on_my_node(group);
  std::unique_ptr<Link> within =
      probe->nccl ? make_nccl_link(group, memory, std::move(node), std::move(probe->nccl))
                  : make_mpi_link(group, memory, std::move(node));
  route.link = make_two_level_link(group, memory, std::move(within), make_mpi_link);
  route.report.name = "nccl+" + route.report.name;
  return route;
}

}  // namespace shardwise::comm
