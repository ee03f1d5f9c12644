#include "ops/order/selection.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "backend/kernels.hpp"
#include "graph/perform.hpp"

namespace shardwise::ops {
namespace {

/// Selection in one row, which may be cut over ranks, without moving it. One pass counts the keys
/// in bins, and a second copies out the few bins that hold a wanted place. Only those are sorted.
class Narrowing {
 public:
  Narrowing(const Line& line, const Wanted& wanted) : line_(line), wanted_(wanted) {}

  void pick(const graph::NodePtr& rows, std::int64_t row, const Picks& picks) {
    fit_bins(rows, row);
    count_keys();
    choose_places();
    graph::NodePtr sorted;
    line_.attempt([&] { sorted = sort_rows(candidates()); });
    const std::vector<Cut> cuts = find_cuts(line_, sorted, order::Ties::apart, places_);

    // Each element comes from the one rank that holds it, and the others add zeros.
    const std::size_t width = itemsize(row_->dtype);
    std::vector<std::uint8_t> elements(cuts.size() * width);
    line_.attempt([&] {
      for (std::size_t i = 0; i < cuts.size(); ++i) {
        if (!cuts[i].holds_it) continue;
        graph::read(part_of_row(sorted, 0, cuts[i].before, 1), &elements[i * width]);
      }
    });
    line_.all_reduce(elements, Op::sum);
    line_.attempt([&] {
      store_column(picks.elements, row, elements.data());
      store_column(picks.weights, row, weights_.data());
    });
  }

 private:
  static void store_column(const graph::NodePtr& table, std::int64_t column, void* values) {
    const core::Dims shape = {table->shape[0], 1};
    const graph::NodePtr on_host = graph::scratch_view(values, Device::cpu(), table->dtype, shape);
    graph::write(graph::slice(table, core::Box{{0, column}, shape}),
                 graph::transfer(on_host, table->device));
  }

  /// Spreads the bins over the keys of a sample. A poor sample costs time and nothing else.
  void fit_bins(const graph::NodePtr& rows, std::int64_t row) {
    bins_.coding = order::coding_of(rows->dtype, order::Ties::apart);
    // The least key is inverted, so that one maximum finds both ends.
    std::vector<std::uint64_t> ends = {0, 0};
    line_.attempt([&] {
      row_ = graph::contiguous(row_of(rows, row));
      const std::int64_t step = row_->size() / 1024 | 1;
      const graph::NodePtr sample = graph::slice(
          row_, core::Slice{{.count = 1}, {.step = step, .count = row_->size() / step}});
      order::with_bits(row_->dtype, [&]<class E>(E) {
        for (const E x : downloaded<E>(sample)) {
          if (!order::is_number(x, bins_.coding)) continue;
          const std::uint64_t key = order::key_of(x, bins_.coding).high;
          ends = {std::max(ends[0], ~key), std::max(ends[1], key)};
        }
      });
    });
    line_.all_reduce(ends, Op::max);
    bins_.low = std::min(~ends[0], ends[1]);
    bins_.shift = static_cast<int>(
        std::bit_width((ends[1] - bins_.low) / static_cast<order::u64>(order::KeyBins::count - 1)));
  }

  void count_keys() {
    line_.attempt([&] {
      const graph::NodePtr counts = zeroed(row_->device, int64, {order::KeyBins::count});
      graph::perform(
          {row_}, {counts},
          [device = row_->device, dtype = row_->dtype, length = row_->size(),
           bins = bins_](graph::Addresses at) {
            backend::kernels_of(device).tally(dtype, int64, bins, {at[0], nullptr, length, at[1]});
          });
      own_counts_ = downloaded<std::int64_t>(counts);
    });
    counts_ = own_counts_;
    line_.all_reduce(counts_, Op::sum);
  }

  /// Marks the wanted bins, and counts the wanted places among those bins' elements alone.
  void choose_places() {
    std::vector<std::int64_t> ends(counts_.size());
    std::partial_sum(counts_.begin(), counts_.end(), ends.begin());
    const std::size_t count = wanted_.q.size();
    places_.resize(2 * count);
    weights_.resize(count);
    for (std::size_t k = 0; k < count; ++k) {
      const order::Position position =
          order::position_of(wanted_.rule, wanted_.q[k], ends.back() - counts_.back(), ends.back());
      places_[k] = position.below;
      places_[count + k] = position.above;
      weights_[k] = position.weight;
    }
    const auto bin_at = [&](std::int64_t place) {
      return std::ranges::upper_bound(ends, place) - ends.begin();
    };
    marks_.assign(counts_.size(), 0);
    for (const std::int64_t place : places_) marks_[bin_at(place)] = 1;
    std::vector<std::int64_t> left_out(counts_.size());
    for (std::size_t bin = 1; bin < counts_.size(); ++bin) {
      left_out[bin] = left_out[bin - 1] + (marks_[bin - 1] != 0 ? 0 : counts_[bin - 1]);
    }
    for (std::int64_t& place : places_) place -= left_out[bin_at(place)];
  }

  graph::NodePtr candidates() const {
    const std::int64_t count =
        std::inner_product(marks_.begin(), marks_.end(), own_counts_.begin(), std::int64_t{0});
    if (count == row_->size()) return row_;
    graph::NodePtr kept = graph::allocate(row_->device, row_->dtype, {1, count});
    if (count == 0) return kept;
    graph::perform({row_, uploaded(row_->device, marks_)}, {kept, zeroed(row_->device, int64, {1})},
                   [device = row_->device, dtype = row_->dtype, length = row_->size(),
                    bins = bins_](graph::Addresses at) {
                     backend::kernels_of(device).sieve(
                         dtype, bins,
                         {at[0], length, static_cast<const order::u8*>(at[1]), at[2],
                          static_cast<order::u64*>(at[3])});
                   });
    return kept;
  }

  const Line& line_;
  const Wanted& wanted_;
  graph::NodePtr row_;
  order::KeyBins bins_{};
  std::vector<std::int64_t> own_counts_;
  std::vector<std::int64_t> counts_;
  std::vector<std::uint8_t> marks_;
  std::vector<std::int64_t> places_;
  std::vector<double> weights_;
};

Picks pick_row_by_row(const Line& line, const graph::NodePtr& rows, const Wanted& wanted) {
  Picks picks;
  graph::NodePtr source;
  line.attempt([&] {
    picks = room_for_picks(*rows, rows->shape[0], wanted);
    // Rows that lie interleaved would each cost a pass over all of them.
    source = rows->shape[0] > 2 ? graph::contiguous(rows) : rows;
  });
  Narrowing narrowing(line, wanted);
  for (std::int64_t row = 0; row < rows->shape[0]; ++row) narrowing.pick(source, row, picks);
  return picks;
}

}  // namespace

Picks room_for_picks(const graph::Node& like, std::int64_t rows, const Wanted& wanted) {
  const auto count = std::ssize(wanted.q);
  return {graph::allocate(like.device, like.dtype, {2 * count, rows}),
          graph::allocate(like.device, float64, {count, rows})};
}

Picks pick_from_whole_rows(const graph::NodePtr& rows, const Wanted& wanted) {
  const Device device = rows->device;
  const DType dtype = rows->dtype;
  if (rows->shape[1] >= backend::kernels_of(rows->device).traits.long_row)
    return pick_row_by_row({}, rows, wanted);
  const bool selects =
      backend::kernels_of(rows->device).traits.merges_and_selects && !core::is_complex(dtype);
  Picks picks = room_for_picks(*rows, rows->shape[0], wanted);
  graph::perform({selects ? graph::contiguous(rows) : sort_rows(rows), uploaded(device, wanted.q)},
                 {picks.elements, picks.weights},
                 [=, rule = wanted.rule, shape = rows->shape,
                  count = std::ssize(wanted.q)](graph::Addresses at) {
                   const order::Pick step = {.coding = order::coding_of(dtype, order::Ties::apart),
                                             .rule = rule,
                                             .values = at[0],
                                             .rows = shape[0],
                                             .length = shape[1],
                                             .q = static_cast<const double*>(at[1]),
                                             .q_count = count,
                                             .picked = at[2],
                                             .weights = static_cast<double*>(at[3])};
                   selects ? order::select_on_cpu(dtype, step)
                           : backend::kernels_of(device).run(dtype, step, shape[0], 64);
                 });
  return picks;
}

Picks pick_from_cut_rows(const Line& line, graph::NodePtr rows, const Partition& columns,
                         const Wanted& wanted) {
  const std::int64_t count = rows->shape[0];
  if (count < line.size() ||
      columns.extent() / line.size() >= backend::kernels_of(rows->device).traits.long_row) {
    return pick_row_by_row(line, rows, wanted);
  }
  if (line.size() > 1) rows = to_whole_rows(line, rows, columns);
  Picks own;
  line.attempt([&] { own = pick_from_whole_rows(rows, wanted); });
  if (line.size() == 1) return own;
  rows = nullptr;
  const arrays::Distribution shares = line.split(1, Partition::balanced(count, line.size()));
  return {line.reshard(own.elements, shares, {}), line.reshard(own.weights, shares, {})};
}

}  // namespace shardwise::ops
