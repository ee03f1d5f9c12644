#include "comm/gpu/probe.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

#include <shardwise/error.hpp>

#include "backend/backend.hpp"
#include "comm/gpu/records.hpp"
#include "comm/gpu/scratch.hpp"
#include "comm/gpu/two_level_link.hpp"
#include "comm/report.hpp"
#include "comm/transfers.hpp"
#include "core/function_ref.hpp"

namespace shardwise::comm {
namespace {

// Three values on the device: this rank's own, one for a sum and one for a neighbour's.
class ProbeValues {
 public:
  enum Slot { own, sum, neighbour };

  ProbeValues(Group& group, backend::Backend& device, std::int32_t mine)
      : device_(device), memory_(group, device, TransferScratch::Place::device, sizeof(Values)) {
    const Values values{mine, 0, 0};
    device.upload(memory_.data(), values.data(), sizeof values);
    device.synchronize();
  }

  void* at(Slot slot) const { return memory_.data() + slot * sizeof(std::int32_t); }
  std::int32_t read(Slot slot) const {
    std::int32_t value = 0;
    device_.download(&value, at(slot), sizeof value);
    return value;
  }

 private:
  using Values = std::array<std::int32_t, 3>;
  backend::Backend& device_;
  TransferScratch memory_;
};

std::string complaint_of(core::FunctionRef<void()> work) {
  try {
    work();
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

class NcclTrial {
 public:
  NcclTrial(Group& group, const Device& device, double seconds)
      : group_(group),
        gpu_(device.id()),
        device_(backend::of(device)),
        node_(ranks_on_my_node(group)),
        size_(static_cast<int>(node_.size())),
        place_(
            static_cast<int>(std::find(node_.begin(), node_.end(), group.rank()) - node_.begin())),
        seconds_(seconds),
        values_(group, device_, place_ + 1) {}

  NcclProbe run() {
    const bool works = step([&] { make_id(); }) && share_id() && step([&] { join(); }) &&
                       step([&] { reduce(); }) && step([&] { pass_round(); }) &&
                       step([&] { verify(); });
    if (!works) nccl_.reset();
    return {std::move(nccl_), failure_};
  }

 private:
  // A rank that fails leaves the others waiting inside NCCL, which cannot tell them. So all ranks
  // poll for a moment and then compare notes, until all are done or one has failed.
  bool step(core::FunctionRef<void()> start) {
    std::string complaint = size_ > 1 ? complaint_of(start) : "";
    bool done = false;
    while (true) {
      if (complaint.empty()) complaint = complaint_of([&] { done = done || poll(); });
      failure_ = first_complaint(group_, complaint);
      if (failure_) return false;
      std::vector<char> all_done(group_.size());
      group_.all_gather(&done, all_done.data(), 1);
      if (std::count(all_done.begin(), all_done.end(), 0) == 0) return true;
    }
  }

  bool poll() {
    for (int attempt = 0; attempt < 20; ++attempt) {
      if (!nccl_ || (nccl_->settled() && device_.idle())) return true;
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    if (seconds_now() - began_ > seconds_) {
      throw DeviceError(fmt::format("it did not answer within {} s", seconds_));
    }
    return false;
  }

  void make_id() {
    if (place_ == 0) id_ = backend::make_nccl_id();
  }

  bool share_id() {
    std::vector<backend::NcclId> ids(group_.size());
    group_.all_gather(id_.data(), ids.data(), id_.size());
    id_ = ids[node_.front()];
    return true;
  }

  void join() {
    device_.release_unused();  // NCCL allocates its buffers now, and cannot empty our pool.
    nccl_ = backend::join_nccl(id_, place_, size_, gpu_, device_.stream().native);
  }

  void reduce() {
    nccl_->all_reduce(values_.at(ProbeValues::own), values_.at(ProbeValues::sum),
                      {backend::NcclType::int32, backend::NcclOp::sum, 1});
  }

  // NCCL connects ranks anew for sends and receives, so those can fail where a reduction works.
  void pass_round() {
    nccl_->batch([&] {
      nccl_->send(values_.at(ProbeValues::own), sizeof(std::int32_t), (place_ + 1) % size_);
      nccl_->receive(values_.at(ProbeValues::neighbour), sizeof(std::int32_t), previous());
    });
  }

  void verify() const {
    if (values_.read(ProbeValues::sum) != size_ * (size_ + 1) / 2 ||
        values_.read(ProbeValues::neighbour) != previous() + 1) {
      throw DeviceError("it delivered wrong values");
    }
  }

  int previous() const { return (place_ + size_ - 1) % size_; }

  Group& group_;
  int gpu_;
  backend::Backend& device_;
  std::vector<int> node_;
  int size_;
  int place_;
  double seconds_;
  double began_ = seconds_now();
  ProbeValues values_;
  backend::NcclId id_{};
  std::unique_ptr<backend::NcclGroup> nccl_;
  std::optional<std::string> failure_;
};

}  // namespace

NcclProbe probe_nccl(Group& group, const Device& device, double seconds) {
  return NcclTrial(group, device, seconds).run();
}

bool mpi_claims_cuda_support() {
  // An extension of Open MPI and of MPICH 4. The library that runs may not be the one built
  // against.
  void* const query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
  return query != nullptr && reinterpret_cast<int (*)()>(query)() == 1;
}

std::optional<std::string> probe_direct_mpi(Group& group, const Device& device) {
  if (auto denial =
          first_complaint(group, mpi_claims_cuda_support() ? "" : "MPI is not CUDA-aware")) {
    return denial;
  }
  const int previous = (group.rank() + group.size() - 1) % group.size();
  const ProbeValues values(group, backend::of(device), group.rank() + 1);
  Transfers ring(group);
  ring.receive(previous, values.at(ProbeValues::neighbour), sizeof(std::int32_t));
  ring.send((group.rank() + 1) % group.size(), values.at(ProbeValues::own), sizeof(std::int32_t));
  ring.wait();
  const bool right = values.read(ProbeValues::neighbour) == previous + 1;
  return first_complaint(group, right ? "" : "CUDA-aware MPI delivered a wrong value");
}

}  // namespace shardwise::comm
