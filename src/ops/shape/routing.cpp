// The indices go to their owners in rounds, so the rows in flight stay few, and in the cache.
#include "ops/shape/routing.hpp"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "backend/kernels.hpp"
#include "collective/pieces.hpp"
#include "core/dtype.hpp"
#include "ops/shape/picking.hpp"

namespace shardwise::ops {
namespace {

std::int64_t indices_in_a_round(const Routing& routing) {
  const graph::Node& shard = *routing.shard;
  // More ranks get longer rounds, or their messages would be tiny.
  const std::int64_t bytes = std::max(backend::kernels_of(shard.device).traits.slab_bytes,
                                      routing.line.size() * (std::int64_t{32} << 10));
  const std::int64_t entry = shard.shape[0] * shard.shape[2] * core::width_of(shard.dtype);
  return std::max<std::int64_t>(bytes / (entry + 3 * core::width_of(int64)), 1);
}

std::int64_t* integers(const graph::NodePtr& x) { return reinterpret_cast<std::int64_t*>(x->data); }

graph::NodePtr between(const graph::NodePtr& x, std::int64_t begin, std::int64_t end) {
  return graph::slice(x, core::Box{{begin}, {end - begin}});
}

/// One round's indices, sorted by their owner, with this rank's own last.
struct Wants {
  graph::NodePtr entries;  ///< As their owners count them.
  graph::NodePtr places;   ///< In the index.
  Partition of_others = Partition::balanced(0, 1);
};

/// The indices of one round, on the host.
struct Unsorted {
  const std::int64_t* index;
  std::int64_t count;
  std::int64_t begin;  ///< The place of the first.
  std::int64_t extent;

  std::int64_t entry_at(std::int64_t i) const { return index[i] + (index[i] < 0 ? extent : 0); }
};

/// With few owners, a counting sort would wait for each count that it has just stored.
void sift_for_each_owner(const Unsorted given, const collective::Line& line, Wants& wants) {
  std::int64_t* const entries = integers(wants.entries);
  std::int64_t* const places = integers(wants.places);
  std::int64_t filled = 0;
  const auto sift = [&](int owner) {
    const std::int64_t first = line.partition().begin(owner);
    const auto held = static_cast<std::uint64_t>(line.partition().count(owner));
    std::int64_t slot = filled;
    for (std::int64_t i = 0; i < given.count; ++i) {
      const std::int64_t entry = given.entry_at(i) - first;
      entries[slot] = entry;
      places[slot] = given.begin + i;
      slot += static_cast<std::uint64_t>(entry) < held ? 1 : 0;
    }
    return slot - std::exchange(filled, slot);
  };
  std::vector<std::int64_t> counts(line.size());
  for (int owner = 0; owner < line.size(); ++owner) {
    if (owner != line.rank()) counts[owner] = sift(owner);
  }
  sift(line.rank());
  wants.of_others = Partition::from_counts(counts);
}

void sort_by_counting(const Unsorted given, const collective::Line& line, Wants& wants) {
  const int ranks = line.size();
  // Where each rank's entries begin, padded to a power of two.
  std::vector<std::int64_t> padded(std::bit_ceil(static_cast<unsigned>(ranks)), INT64_MAX);
  for (int rank = 0; rank < ranks; ++rank) padded[rank] = line.partition().begin(rank);

  const std::int64_t* const borders = padded.data();
  const auto first_stride = static_cast<std::uint32_t>(padded.size() / 2);
  std::vector<std::uint32_t> owners(given.count);
  std::vector<std::int64_t> next(ranks);
  for (std::int64_t i = 0; i < given.count; ++i) {
    const std::int64_t entry = given.entry_at(i);
    std::uint32_t owner = 0;  // Bisection without a branch, which random indices would miss.
    for (std::uint32_t stride = first_stride; stride > 0; stride /= 2) {
      owner += stride * static_cast<std::uint32_t>(borders[owner + stride] <= entry);
    }
    owners[i] = owner;
    ++next[owner];
  }
  next[line.rank()] = 0;
  wants.of_others = Partition::from_counts(next);
  for (int rank = 0; rank < ranks; ++rank) next[rank] = wants.of_others.begin(rank);
  next[line.rank()] = wants.of_others.extent();
  std::int64_t* const entries = integers(wants.entries);
  std::int64_t* const places = integers(wants.places);
  for (std::int64_t i = 0; i < given.count; ++i) {
    const std::uint32_t owner = owners[i];
    const std::int64_t slot = next[owner]++;
    entries[slot] = given.entry_at(i) - borders[owner];
    places[slot] = given.begin + i;
  }
}

Wants sorted_by_owner(const Routing& routing, std::int64_t begin, std::int64_t end) {
  constexpr int few_owners = 3;
  const collective::Line& line = routing.line;
  const std::int64_t count = end - begin;
  const graph::NodePtr part = graph::transfer(between(routing.index, begin, end), Device::cpu());
  // Sifting writes one place beyond the last.
  const auto room = [&] {
    return between(graph::allocate(Device::cpu(), int64, {count + 1}), 0, count);
  };
  Wants wants = {room(), room()};
  (line.size() <= few_owners ? sift_for_each_owner : sort_by_counting)(
      {integers(part), count, begin, line.partition().extent()}, line, wants);
  return wants;
}

/// One round of indices, whose owners know how many will come.
class Round {
 public:
  Round(const Routing& routing, std::int64_t begin, std::int64_t end) : routing_(routing) {
    routing.line.attempt([&] { wants_ = sorted_by_owner(routing, begin, end); });
    asked_ = routing.line.transposed(wants_.of_others);
  }

  std::int64_t arrivals() const { return asked_.extent(); }

  void run() const {
    const collective::Line& line = routing_.line;
    const Partition& wanted = wants_.of_others;
    const graph::NodePtr asked = line.all_to_all([&] { return wants_.entries; }, 0, wanted, asked_);
    const auto others = [&] { return picked(0, wanted.extent()); };
    const auto own_entries = [&] {
      return held(wants_.entries, wanted.extent(), wants_.entries->size());
    };
    const auto own_places = [&] { return picked(wanted.extent(), wants_.places->size()); };
    if (!routing_.how) {
      const graph::NodePtr arrived =
          line.all_to_all([&] { return packed(held(asked, 0, arrivals())); }, 1, asked_, wanted);
      return line.attempt([&] {
        copy_picked(own_places(), own_entries());
        copy_picked(others(), {arrived});
      });
    }
    const graph::NodePtr arrived =
        line.all_to_all([&] { return packed(others()); }, 1, wanted, asked_);
    const backend::Combine how = *routing_.how;
    const auto combine = [&](std::int64_t first, std::int64_t last) {
      const core::Box band = collective::band(arrived->shape, 1, first, last - first);
      combine_picked(how, held(asked, first, last),
                     {graph::contiguous(graph::slice(arrived, band))});
    };
    line.attempt([&] {
      combine(0, asked_.begin(line.rank()));
      combine_picked(how, own_entries(), own_places());
      combine(asked_.begin(line.rank()), arrivals());
    });
  }

 private:
  Picked held(const graph::NodePtr& entries, std::int64_t first, std::int64_t last) const {
    return {routing_.shard, graph::transfer(between(entries, first, last), routing_.shard->device)};
  }
  Picked picked(std::int64_t first, std::int64_t last) const {
    return {routing_.picked, held(wants_.places, first, last).index};
  }
  static graph::NodePtr packed(const Picked& from) {
    const graph::Node& all = *from.rows;
    graph::NodePtr rows =
        graph::allocate(all.device, all.dtype, {all.shape[0], from.index->size(), all.shape[2]});
    copy_picked({rows}, from);
    return rows;
  }

  const Routing& routing_;
  Wants wants_;
  Partition asked_ = Partition::balanced(0, 1);
};

}  // namespace

void route_picked(const Routing& routing) {
  const std::int64_t step = indices_in_a_round(routing);
  const std::int64_t count = routing.index->size();
  for (std::int64_t begin = 0; begin < routing.most_picked; begin += step) {
    Round(routing, std::min(begin, count), std::min(begin + step, count)).run();
  }
}

void route_in_order(const Routing& routing) {
  constexpr int senders = 4;
  const collective::Line& line = routing.line;
  const std::int64_t count = routing.index->size();
  {
    const Round all(routing, 0, count);
    std::vector<std::int64_t> most = {all.arrivals()};
    line.all_reduce(most, Op::max);
    if (most[0] <= std::max(senders * routing.most_picked, indices_in_a_round(routing)))
      return all.run();
  }
  // Some rank would get far more than its share at once, so a few ranks send at a time.
  for (int turn = 0; turn * senders < line.size(); ++turn) {
    Round(routing, 0, line.rank() / senders == turn ? count : 0).run();
  }
}

}  // namespace shardwise::ops
