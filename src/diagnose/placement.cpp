#include <sched.h>

#include <algorithm>

#include <shardwise/diagnose.hpp>

#include "backend/gpu.hpp"
#include "comm/gpu/device_transport.hpp"
#include "comm/gpu/records.hpp"
#include "comm/group.hpp"
#include "core/launcher.hpp"
#include "core/settings.hpp"
#include "diagnose/collect.hpp"
#include "diagnose/tools.hpp"

namespace shardwise {
namespace diagnose {
namespace {

std::vector<int> allowed_cores() {
  std::vector<cpu_set_t> sets(8);  // One holds only 1,024 CPUs.
  const std::size_t bytes = sets.size() * sizeof(cpu_set_t);
  std::vector<int> cores;
  if (sched_getaffinity(0, bytes, sets.data()) != 0) return cores;
  for (std::size_t core = 0; core < bytes * 8; ++core) {
    if (CPU_ISSET_S(core, bytes, sets.data())) cores.push_back(static_cast<int>(core));
  }
  return cores;
}

// nvidia-smi numbers GPUs by PCI address, but in a cgroup it numbers only those it is allowed. The
// kernel module's list is the whole machine's.
std::optional<int> physical_index(const backend::GpuInfo& gpu) {
  const std::vector<std::string> addresses = names_in("/proc/driver/nvidia/gpus");
  const auto found = std::find(addresses.begin(), addresses.end(), gpu.pci_address);
  if (found != addresses.end()) return static_cast<int>(found - addresses.begin());

  const NvidiaSmi smi = ask_nvidia_smi(core::environment("PATH").value_or(""));
  const std::string as_instance = "MIG" + gpu.uuid.substr(3);
  for (const InstalledGpu& installed : smi.gpus.value_or(std::vector<InstalledGpu>())) {
    if (installed.uuid == gpu.uuid ||
        std::count(installed.instances.begin(), installed.instances.end(), as_instance) > 0) {
      return installed.index;
    }
  }
  return std::nullopt;
}

enum PlacementField { gpu_field, physical_field, uuid_field, kind_field, first_core_field };

comm::Record own_placement(const Device& device) {
  comm::Record record(first_core_field);
  if (device.platform() == Platform::gpu) {
    const backend::GpuInfo gpu = backend::gpu_info(device.id());
    const auto physical = physical_index(gpu);
    record = {std::to_string(device.id()), physical ? std::to_string(*physical) : "", gpu.uuid,
              gpu.kind};
  }
  for (const int core : allowed_cores()) record.push_back(std::to_string(core));
  return record;
}

}  // namespace
}  // namespace diagnose

std::vector<Placement> placements(const Communicator& comm) {
  using namespace diagnose;
  comm::Group& group = comm::group_of(comm);
  const bool on_gpu = default_backend() == Platform::gpu;
  const Device device = on_gpu ? Device::gpu() : Device::cpu();
  comm::Record mine;
  group.prepare(comm::Call("placements"), [&] { mine = own_placement(device); });

  std::string transport = "mpi";
  std::vector<comm::Record> records;
  group.move_data([&] {
    if (on_gpu) transport = group.device_transport().report(group, device).name;
    records = comm::gather_records(group, mine);
  });

  std::vector<Placement> all;
  std::vector<int> ranks_so_far(group.node_count());
  for (int rank = 0; rank < group.size(); ++rank) {
    const comm::Record& record = records[rank];
    Placement& placement =
        all.emplace_back(Placement{.host = group.host_of(rank),
                                   .local_rank = ranks_so_far[group.node_of(rank)]++,
                                   .gpu = number_after(record[gpu_field], ""),
                                   .physical_gpu = number_after(record[physical_field], ""),
                                   .gpu_uuid = record[uuid_field],
                                   .gpu_kind = record[kind_field],
                                   .transport = transport});
    for (std::size_t field = first_core_field; field < record.size(); ++field) {
      placement.cores.push_back(std::stoi(record[field]));
    }
  }
  return all;
}

std::optional<std::string> visible_device_for_local_rank() {
  const diagnose::Environment environment = core::current_environment();
  const int local_rank = core::launcher_local_rank(environment);
  const auto list = environment.find("CUDA_VISIBLE_DEVICES");
  if (list != environment.end()) return diagnose::entry_for_local_rank(list->second, local_rank);

  if (const int count = backend::gpu_count(); count > 0) return std::to_string(local_rank % count);
  // A build without CUDA can still bind other programs.
  const auto gpus = diagnose::ask_nvidia_smi(core::environment("PATH").value_or("")).gpus;
  if (!gpus || gpus->empty()) return std::nullopt;
  return (*gpus)[local_rank % gpus->size()].uuid;
}

}  // namespace shardwise
