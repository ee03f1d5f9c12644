// Each dimension of the grid is planned alone, as bands of one axis. Their products are the faces,
// edges and corners, which all travel at once.
#include "collective/halo_plan.hpp"

#include <algorithm>

#include <shardwise/communicator.hpp>
#include <shardwise/error.hpp>

namespace shardwise::collective {
namespace {

/// Consecutive places of a padded axis, and the coordinate of the rank that they are traded with.
struct Band {
  int peer;
  std::int64_t begin;
  std::int64_t count;
  bool is_interior = false;  ///< All of this rank's interior, which stays as it is.
};

/// Both are in the order of the receiver's places.
struct Bands {
  core::SmallVector<Band, 3> sent;
  core::SmallVector<Band, 3> received;
};

Bands bands_of_neighbours(const HaloOptions& side, std::int64_t extent, int own, int ranks) {
  const std::int64_t width = side.width;
  const int lower = (own + ranks - 1) % ranks;
  const int upper = (own + 1) % ranks;
  const bool has_lower = side.periodic || own > 0;
  const bool has_upper = side.periodic || own + 1 < ranks;
  const Band interior = {own, width, extent - 2 * width, true};
  Bands bands;
  if (has_upper) bands.sent.push_back({upper, extent - 2 * width, width});
  if (has_lower) bands.received.push_back({lower, 0, width});
  bands.sent.push_back(interior);
  bands.received.push_back(interior);
  if (has_lower) bands.sent.push_back({lower, width, width});
  if (has_upper) bands.received.push_back({upper, extent - width, width});
  return bands;
}

Partition interiors_of(const Partition& padded, const HaloOptions& side) {
  std::vector<std::int64_t> counts(padded.parts());
  for (int part = 0; part < padded.parts(); ++part) {
    counts[part] = padded.count(part) - 2 * std::int64_t{side.width};
  }
  Partition interiors = Partition::from_counts(std::move(counts));
  if (side.periodic && side.width > 0 && interiors.extent() == 0) {
    throw ArgumentError(
        "exchange_halo: no rank has an interior cell for a periodic halo to repeat");
  }
  return interiors;
}

/// For interiors of any thickness.
Bands bands_of_any(const HaloOptions& side, const Partition& interiors, int own) {
  const std::int64_t width = side.width;
  const std::int64_t extent = interiors.extent();
  Bands bands;
  for (int other = 0; other < interiors.parts(); ++other) {
    const std::int64_t origin = interiors.begin(other) - width;
    const auto add_ghosts = [&](std::int64_t first) {
      std::int64_t at = side.periodic ? first : std::max<std::int64_t>(first, 0);
      const std::int64_t end = side.periodic ? first + width : std::min(first + width, extent);
      while (at < end) {
        const std::int64_t cell = (at % extent + extent) % extent;
        const int owner = interiors.owner(cell);
        const std::int64_t count = std::min(end - at, interiors.end(owner) - cell);
        if (owner == own) bands.sent.push_back({other, cell - interiors.begin(own) + width, count});
        if (other == own) bands.received.push_back({owner, at - origin, count});
        at += count;
      }
    };
    add_ghosts(origin);
    if (other == own) {
      bands.sent.push_back({own, width, interiors.count(own), true});
      bands.received.push_back(bands.sent.back());
    }
    add_ghosts(interiors.end(other));
  }
  return bands;
}

}  // namespace

HaloPlan plan_halo(const Grid& grid, std::span<const HaloOptions> sides, const core::Dims& axes,
                   const core::Dims& shape, std::span<const Partition> padded) {
  // The first entry of each list is the product of the interiors, which is dropped at the end.
  HaloPlan plan = {{{0, core::whole_box(shape)}}, {{0, core::whole_box(shape)}}};
  int stride = grid.comm().size();
  for (std::size_t d = 0; d < sides.size(); ++d) {
    const int ranks = grid.extents()[d];
    stride /= ranks;
    const int own = grid.comm().rank() / stride % ranks;
    const Bands bands = padded.empty()
                            ? bands_of_neighbours(sides[d], shape[axes[d]], own, ranks)
                            : bands_of_any(sides[d], interiors_of(padded[d], sides[d]), own);
    const auto multiply = [&](std::vector<HaloPlan::Cells>& list, std::span<const Band> by) {
      std::vector<HaloPlan::Cells> products(1);
      products.reserve(list.size() * by.size());
      for (const HaloPlan::Cells& cells : list) {
        for (const Band& band : by) {
          const bool stays = band.is_interior && &cells == list.data();
          HaloPlan::Cells& made = stays ? products[0] : products.emplace_back();
          made = {cells.peer + band.peer * stride, cells.box};
          made.box.offset[axes[d]] = band.begin;
          made.box.extent[axes[d]] = band.count;
        }
      }
      list = std::move(products);
    };
    multiply(plan.sent, bands.sent);
    multiply(plan.ghosts, bands.received);
  }
  plan.sent.erase(plan.sent.begin());
  plan.ghosts.erase(plan.ghosts.begin());
  return plan;
}

}  // namespace shardwise::collective
