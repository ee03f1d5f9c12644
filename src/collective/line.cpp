#include "collective/line.hpp"

#include <fmt/format.h>

#include <memory>
#include <optional>

#include <shardwise/error.hpp>

#include "collective/exchange.hpp"
#include "collective/pieces.hpp"
#include "collective/reshard.hpp"
#include "comm/failure.hpp"
#include "comm/transfers.hpp"

namespace shardwise::collective {

arrays::Distribution Line::split(int axis, const Partition& partition) const {
  return arrays::Distribution::split(cut_.communicator(), axis, partition);
}

void Line::attempt(core::FunctionRef<void()> work) const {
  is_alone() ? work() : cut_.group().prepare(call_, work);
}

Partition Line::counted(core::FunctionRef<std::int64_t()> work) const {
  if (is_alone()) return Partition::balanced(work(), 1);
  comm::Call call = call_;
  return agree_on_extents(cut_.group(), call, [&] {
    return Piece{graph::constant(Device::cpu(), bool_, {work()}, false), {0}};
  });
}

graph::NodePtr Line::reshard(const graph::NodePtr& x, const arrays::Distribution& from,
                             const arrays::Distribution& to) const {
  return collective::reshard(comm::Call(call_.name()), {x, from, from.global_shape(x->shape)}, to);
}

graph::NodePtr Line::all_to_all(core::FunctionRef<graph::NodePtr()> make, int axis,
                                const Partition& sent, const Partition& received) const {
  graph::NodePtr result;
  std::optional<Exchange> exchange;
  attempt([&] {
    const graph::NodePtr own = graph::evaluate(make());
    result = graph::allocate(own->device, own->dtype,
                             band(own->shape, axis, 0, received.extent()).extent);
    exchange.emplace(cut_.group(), own->device);
    for (int peer = 0; peer < size(); ++peer) {
      if (sent.count(peer) > 0) exchange->send(peer, part_of(own, axis, sent, peer));
      if (received.count(peer) > 0) exchange->receive(peer, part_of(result, axis, received, peer));
    }
    exchange->reserve();
  });
  exchange.value().run();
  return result;
}

std::vector<std::int64_t> Line::sums_below(std::vector<std::int64_t> values) const {
  if (size() == 1) return std::vector<std::int64_t>(values.size());
  cut_.group().move_data([&] {
    comm::scan(cut_.group(), {values.data(), values.data(), std::ssize(values), int64, Op::sum},
               true);
  });
  return values;
}

std::vector<std::uint64_t> Line::passed(std::vector<std::uint64_t> words, int to, int from) const {
  const std::size_t count = words.size();
  // Sent from its first half and received into its second.
  const auto room = std::make_shared<std::vector<std::uint64_t>>(std::move(words));
  try {
    cut_.group().move_data([&] {
      room->resize(2 * count);
      comm::Transfers transfers(cut_.group());
      if (from >= 0) transfers.receive(from, room->data() + count, count * sizeof words[0]);
      if (to < size()) transfers.send(to, room->data(), count * sizeof words[0]);
      transfers.wait();
    });
  } catch (...) {
    cut_.group().retain(room);
    throw;
  }
  return {room->begin() + static_cast<std::ptrdiff_t>(count), room->end()};
}

// Each round doubles how many lower ranks are covered.
void Line::totals_below(std::vector<std::uint64_t> own, std::vector<std::uint64_t>& before,
                        core::FunctionRef<void(const void*, void*)> prepend) const {
  for (int gap = 1; gap < size(); gap *= 2) {
    const std::vector<std::uint64_t> earlier = passed(own, rank() + gap, rank() - gap);
    if (rank() < gap) continue;
    prepend(earlier.data(), own.data());
    prepend(earlier.data(), before.data());
  }
}

// Bruck's algorithm: an entry goes as far round the ring as its number says, one bit at a time.
Partition Line::transposed(const Partition& sent) const {
  const int count = size();
  std::vector<std::uint64_t> entries(count);
  for (int i = 0; i < count; ++i) entries[i] = sent.count((rank() + i) % count);
  for (int bit = 1; bit < count; bit *= 2) {
    std::vector<std::uint64_t> moving;
    for (int i = 0; i < count; ++i) {
      if ((i & bit) != 0) moving.push_back(entries[i]);
    }
    moving = passed(std::move(moving), (rank() + bit) % count, (rank() - bit + count) % count);
    for (int i = 0, next = 0; i < count; ++i) {
      if ((i & bit) != 0) entries[i] = moving[next++];
    }
  }
  std::vector<std::int64_t> received(count);
  for (int i = 0; i < count; ++i) {
    received[(rank() - i + count) % count] = static_cast<std::int64_t>(entries[i]);
  }
  return Partition::from_counts(std::move(received));
}

void along_axis(comm::Call call, const arrays::Handle& x, int axis,
                core::FunctionRef<void(const Line&)> work) {
  const arrays::Distribution& cut = x.distribution;
  if (!cut.cuts(axis)) return work(Line());
  describe(call, x);
  if (!cut.is_on_grid()) return work(Line(cut, call));
  cut.group().agree(call.with("along", axis));
  cut.group().prepare(call, [&] {
    const Line line(cut.along(axis), call);
    try {
      // As one piece of work, so that a failure between its own agreements reaches the line too.
      line.attempt([&] { work(line); });
    } catch (const Error&) {
      const std::vector<int> members = cut.ranks_along(core::axis_bit(axis));
      comm::Failure failure = comm::Failure::current();
      if (!failure.rank || members.empty()) throw;
      // The line numbers its ranks in its own way.
      const std::string blame = fmt::format(" (on rank {})", *failure.rank);
      if (failure.message.ends_with(blame))
        failure.message.resize(failure.message.size() - blame.size());
      failure.rank = members[*failure.rank];
      failure.message += fmt::format(" (on rank {})", *failure.rank);
      failure.raise();
    }
  });
}

}  // namespace shardwise::collective
