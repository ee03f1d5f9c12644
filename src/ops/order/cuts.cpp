#include "ops/order/cuts.hpp"

#include <algorithm>

#include "backend/kernels.hpp"
#include "graph/perform.hpp"

namespace shardwise::ops {
namespace {

std::vector<std::int64_t> count_before(const graph::NodePtr& sorted, order::Ties ties,
                                       const std::vector<order::Key>& probes, bool counts_equal) {
  const graph::NodePtr counts = graph::allocate(sorted->device, int64, {std::ssize(probes)});
  graph::perform(
      {sorted, uploaded(sorted->device, probes)}, {counts},
      [device = sorted->device, dtype = sorted->dtype, length = sorted->size(), ties, counts_equal,
       items = counts->size()](graph::Addresses at) {
        const order::Search step = {
            order::coding_of(dtype, ties),         at[0],        length,
            static_cast<const order::Key*>(at[1]), counts_equal, static_cast<order::i64*>(at[2])};
        backend::kernels_of(device).run(dtype, step, items, 64);
      });
  return downloaded<std::int64_t>(counts);
}

/// For each place, the greatest key that no more elements precede.
std::vector<order::Key> keys_at(const Line& line, const graph::NodePtr& sorted, order::Ties ties,
                                std::span<const std::int64_t> places) {
  const int word_bits = 8 * static_cast<int>(itemsize(core::real_type(sorted->dtype)));
  const int words = core::is_complex(sorted->dtype) ? 2 : 1;
  // Wider digits take fewer rounds, but more searches in all.
  const int digit_bits = places.size() <= 32 ? 4 : 2;
  const std::size_t digits = (std::size_t{1} << digit_bits) - 1;
  std::vector<order::Key> keys(places.size());
  std::vector<order::Key> probes;
  std::vector<std::int64_t> counts;
  for (int word = 0; word < words; ++word) {
    for (int shift = word_bits - digit_bits; shift >= 0; shift -= digit_bits) {
      line.attempt([&] {
        probes.clear();
        for (order::Key probe : keys) {
          for (std::size_t digit = 0; digit < digits; ++digit) {
            (word == 0 ? probe.high : probe.low) += order::u64{1} << shift;
            probes.push_back(probe);
          }
        }
        counts = count_before(sorted, ties, probes, false);
      });
      line.all_reduce(counts, Op::sum);
      for (std::size_t i = 0; i < probes.size(); ++i) {
        if (counts[i] <= places[i / digits]) keys[i / digits] = probes[i];
      }
    }
  }
  return keys;
}

}  // namespace

std::vector<Cut> find_cuts(const Line& line, const graph::NodePtr& sorted, order::Ties ties,
                           std::span<const std::int64_t> places) {
  std::vector<Cut> cuts;
  if (line.size() == 1) {
    for (const std::int64_t place : places) cuts.push_back({place, place < sorted->size()});
    return cuts;
  }
  const std::vector<order::Key> keys = keys_at(line, sorted, ties, places);
  std::vector<std::int64_t> less;
  std::vector<std::int64_t> equal;
  line.attempt([&] {
    less = count_before(sorted, ties, keys, false);
    equal = count_before(sorted, ties, keys, true);
  });
  std::ranges::transform(equal, less, equal.begin(), std::minus());
  std::vector<std::int64_t> all_less = less;
  line.all_reduce(all_less, Op::sum);
  const std::vector<std::int64_t> equal_below = line.sums_below(equal);
  for (std::size_t i = 0; i < places.size(); ++i) {
    const std::int64_t left = places[i] - all_less[i] - equal_below[i];
    cuts.push_back(
        {less[i] + std::clamp<std::int64_t>(left, 0, equal[i]), left >= 0 && left < equal[i]});
  }
  return cuts;
}

graph::NodePtr to_whole_rows(const Line& line, const graph::NodePtr& rows,
                             const Partition& columns) {
  return line.reshard(rows, line.split(1, columns),
                      line.split(0, Partition::balanced(rows->shape[0], line.size())));
}

}  // namespace shardwise::ops
