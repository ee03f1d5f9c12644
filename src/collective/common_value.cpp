#include "collective/common_value.hpp"

#include <algorithm>
#include <optional>

#include "comm/claims.hpp"
#include "comm/settings.hpp"
#include "core/dtype.hpp"
#include "core/tiling.hpp"
#include "graph/capture.hpp"
#include "graph/content_hash.hpp"

namespace shardwise::collective {
namespace {

constexpr std::size_t most_unsampled_bytes = 64 << 10;
constexpr std::int64_t most_samples = 256;
// A slab that must be copied stays in the processor's cache, or is worth a download.
constexpr std::int64_t hashed_slab_bytes = 4 << 20;

constexpr const char* operand_remedy =
    "it was used beside a split array, so make it one common value with bcast or all_reduce, or "
    "a split array with join; for each rank's own work, use the split array's local()";
constexpr const char* contents_remedy =
    "make the ranks' blocks one array with join, store them with write_block, or name the one "
    "rank that has the array with the option `root`";

/// All of a small array, or a grid over a large one.
core::Slice sample_of(const graph::Node& x) {
  core::Slice sample = core::slice_of(core::whole_box(x.shape));
  if (x.bytes() <= most_unsampled_bytes) return sample;
  for (std::int64_t size = x.size(); size > most_samples;) {
    core::Stride& longest = *std::ranges::max_element(sample, {}, &core::Stride::count);
    size = size / longest.count * ((longest.count + 2) / 3);
    longest.count = (longest.count + 2) / 3;
    longest.step *= 3;  // Powers of two would meet the same few lines of the cache.
  }
  return sample;
}

}  // namespace

void expect_common_operand(const char* operation, const graph::NodePtr& x,
                           const Communicator& comm) {
  if (comm.size() == 1 || x->size() == 0) return;
  comm::Group& group = comm::group_of(comm);
  // Unlike processors may have computed one value to different last digits.
  if (!comm::settings().ranks_round_alike && core::is_inexact(x->dtype) && !graph::is_lent(*x))
    return;

  comm::Claims& claims = comm::claims_of(group);
  const comm::Claim claim{operation, operand_remedy, x->dtype, x->shape};
  const bool on_host = x->device.platform() == Platform::cpu;
  claims.add(claim, on_host || claims.is_due(claim) ? graph::content_hash(x, sample_of(*x))
                                                    : std::nullopt);
  if (graph::Capture* capture = graph::Capture::current(); capture != nullptr && on_host) {
    capture->add_inspection(*x, [operation, comm](const graph::NodePtr& anew) {
      expect_common_operand(operation, anew, comm);
    });
  }
}

void expect_common_contents(const char* operation, const graph::NodePtr& x,
                            const Communicator& comm, const char* remedy) {
  if (comm.size() == 1) return;
  graph::evaluate(x);
  const core::Tiling slabs(x->shape, hashed_slab_bytes / core::width_of(x->dtype));
  std::uint64_t hash = 0;
  for (std::int64_t slab = 0; slab < slabs.count(); ++slab) {
    hash = graph::content_hash(graph::slice(x, slabs[slab]), hash);
  }
  comm::claims_of(comm::group_of(comm))
      .add({operation, remedy != nullptr ? remedy : contents_remedy, x->dtype, x->shape}, hash);
}

}  // namespace shardwise::collective
