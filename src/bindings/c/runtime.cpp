// Starting and ending, communicators, and the stop signal.

#include <fmt/format.h>

#include <csignal>
#include <cstdlib>
#include <exception>
#include <memory>

#include <shardwise/diagnose.hpp>
#include <shardwise/profile.hpp>
#include <shardwise/runtime.hpp>
#include <vector>

#include "bindings/c/arguments.hpp"
#include "comm/mpi_check.hpp"

namespace shardwise::bindings {
namespace {

// Never destroyed: a program that exits without shardwise_finalize is reported as having left.
std::unique_ptr<Runtime>& c_runtime() {
  static auto* const runtime = new std::unique_ptr<Runtime>;
  return *runtime;
}

// Regions that a thread leaves open are never ended, since the profile's own state may be gone.
std::vector<ProfileRegion*>& open_regions() {
  thread_local std::vector<ProfileRegion*> regions;
  return regions;
}

RuntimeOptions runtime_options(const shardwise_init_options& given) {
  RuntimeOptions options;
  if (const std::optional<Platform> platform = platform_from_code(given.device)) {
    options.device = platform == Platform::gpu ? DeviceChoice::gpu : DeviceChoice::cpu;
  }
  if (given.timeout != 0) options.timeout = given.timeout;
  if (given.threads != 0) options.threads = given.threads;
  if (given.has_gpu != 0) options.gpu = given.gpu;
  return options;
}

void require_ranks(MPI_Comm ranks) {
  try {
    if (ranks == MPI_COMM_NULL || ranks == MPI_Comm{}) {
      refuse("`ranks` is MPI_COMM_NULL, or no communicator; pass one that holds this rank");
    }
  } catch (...) {
    announce_failure();
    throw;
  }
}

}  // namespace
}  // namespace shardwise::bindings

using namespace shardwise;
using namespace shardwise::bindings;

shardwise_status shardwise_init(MPI_Comm ranks, const shardwise_init_options* options,
                                shardwise_comm* world) {
  return guarded(__func__, [&] {
    if (c_runtime()) refuse("Shardwise has been started already; shardwise_finalize ends it");
    require_ranks(ranks);
    // A rank with a bad argument starts all the same, so that it can tell the others.
    RuntimeOptions settings;
    std::exception_ptr failure;
    try {
      cleared(world, "world");
      settings = runtime_options(options_of(options));
    } catch (...) {
      failure = std::current_exception();
    }
    settings.comm = ranks;
    std::unique_ptr<Runtime> runtime;
    try {
      runtime = std::make_unique<Runtime>(settings);
    } catch (...) {
      if (failure) std::rethrow_exception(failure);
      throw;
    }
    together(runtime->world(), [&] {
      if (failure) std::rethrow_exception(failure);
    });
    *world = handles<shardwise_comm>().add({runtime->world(), true});
    c_runtime() = std::move(runtime);
  });
}

shardwise_status shardwise_finalize() {
  return guarded(__func__, [] {
    if (!c_runtime()) refuse("Shardwise has not been started with shardwise_init");
    handles<shardwise_halo>().clear();
    handles<shardwise_comm>().clear();
    c_runtime().reset();
  });
}

shardwise_status shardwise_gpu(int* ordinal) {
  return guarded(__func__, [&] {
    if (handles<shardwise_comm>().all().empty()) refuse("call shardwise_init first");
    required(ordinal, "ordinal") = default_backend() == Platform::gpu ? Device::gpu().id() : -1;
  });
}

shardwise_status shardwise_bind_gpu() {
  return guarded(__func__, [] {
    if (comm::mpi_is_running())
      refuse("MPI has started, and may have started CUDA; call this before it");
    if (const std::optional<std::string> device = visible_device_for_local_rank()) {
      setenv("CUDA_VISIBLE_DEVICES", device->c_str(), 1);
    }
  });
}

shardwise_status shardwise_region_begin(const char* name) {
  return guarded(__func__,
                 [&] { open_regions().push_back(new ProfileRegion(text_of(name, "name"))); });
}

shardwise_status shardwise_region_end() {
  return guarded(__func__, [] {
    if (open_regions().empty()) refuse("this thread has no open region");
    delete open_regions().back();
    open_regions().pop_back();
  });
}

shardwise_status shardwise_comm_create(MPI_Comm ranks, shardwise_comm* comm) {
  return guarded(__func__, [&] {
    if (comm != nullptr) *comm = nullptr;
    require_ranks(ranks);
    const Communicator made(ranks);
    together(made, [&] { require_pointer(comm, "comm"); });
    *comm = handles<shardwise_comm>().add({made});
  });
}

shardwise_status shardwise_comm_free(shardwise_comm* comm) {
  return guarded(__func__, [&] {
    if (comm != nullptr && *comm == nullptr) return;
    const auto object = reach(comm == nullptr ? nullptr : *comm, "comm");
    if (object->is_world) refuse("the world's handle is freed by shardwise_finalize");
    release(comm, "comm");
    object->comm.close();
  });
}

shardwise_status shardwise_comm_inquire(shardwise_comm comm, int* rank, int* size,
                                        int* local_rank) {
  return guarded(__func__, [&] {
    const Communicator ranks = object_of(comm, "comm")->comm;
    if (rank != nullptr) *rank = ranks.rank();
    if (size != nullptr) *size = ranks.size();
    if (local_rank != nullptr) *local_rank = ranks.local_rank();
  });
}

shardwise_status shardwise_agree(shardwise_comm comm, const char* failure) {
  return collective(__func__, comm, "comm", [&](const CommObject&) {
    if (failure != nullptr) throw CollectiveError(failure);
  });
}

shardwise_status shardwise_stop_create(shardwise_comm comm, int count, const int* signals,
                                       shardwise_stop* stop) {
  return guarded(__func__, [&] {
    shardwise_stop& place = cleared(stop, "stop");
    const Communicator ranks = object_of(comm, "comm")->comm;
    if (count < 0) refuse(fmt::format("`count` is {}, but must be 0 or more", count));
    std::vector<int> caught = {SIGTERM, SIGUSR1};
    if (count > 0) caught.assign(&required(signals, "signals"), signals + count);
    place = handles<shardwise_stop>().add({ranks, std::make_unique<StopSignal>(ranks, caught)});
  });
}

shardwise_status shardwise_stop_requested(shardwise_stop stop, int* requested) {
  return collective(__func__, stop, "stop", [&](const StopObject& object) {
    int& answer = required(requested, "requested");
    answer = object.signal->requested() ? 1 : 0;
  });
}

shardwise_status shardwise_stop_free(shardwise_stop* stop) {
  return guarded(__func__, [&] { release(stop, "stop"); });
}
