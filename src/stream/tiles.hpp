// How the space of a pass is cut into tiles.
#pragma once

#include <cstdint>
#include <span>

#include "core/tiling.hpp"
#include "stream/job.hpp"
#include "stream/plan.hpp"

namespace shardwise::stream {

/// The tiles follow from the shapes, the chunks and the usual size of a tile. The budget has a say
/// only if such tiles do not fit it, so it changes no bit of a sum otherwise.
class Tiles {
 public:
  /// The jobs have one shape and origin, and outlive it.
  explicit Tiles(std::span<const JobPtr> jobs);

  const Plan& plan() const { return plan_; }
  /// Of the costliest tile. Its bytes include those of the jobs.
  const Plan::Cost& cost() const { return cost_; }
  const Limits& limits() const { return limits_; }
  bool fits_the_budget() const;
  const core::Dims& step() const { return step_; }
  bool cuts_grains() const { return outer_ != step_; }

  /// Some tiles may be empty.
  std::int64_t count() const { return blocks_.count() * per_block_; }
  core::Box operator[](std::int64_t number) const;
  Plan::Tile demands(const core::Box& tile) const;

 private:
  Plan::Cost cost_of(const core::Dims& step) const;
  /// The effort for each element.
  double rate(const Plan::Cost& cost, const core::Dims& step) const;
  void shrink(std::int64_t most);
  void grow(std::int64_t tile);

  std::span<const JobPtr> jobs_;
  core::Dims shape_;
  core::Dims strict_;
  Limits limits_;
  Plan plan_;
  // Tiles that are smaller than the grain go through one block of `outer_` after another.
  core::Dims step_;
  core::Dims outer_;
  Plan::Cost cost_;
  core::Tiling blocks_{core::Dims(), 1};
  std::int64_t per_block_ = 1;
};

/// The grain that suits all the jobs and their sources.
core::Dims common_grain(std::span<const JobPtr> jobs);

/// Whether tiles that have these axes whole are of about the usual size.
bool fits_a_tile(const Space& space, core::AxisMask whole);

}  // namespace shardwise::stream
