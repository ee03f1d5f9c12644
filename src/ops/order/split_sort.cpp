// Sorting along the split axis. With a row or more for each rank, the ranks trade their parts for
// whole rows. Otherwise each sorts its part of a row, they find exactly where the shards of the
// result begin, and each merges the runs that it is sent.

#include "ops/order/split_sort.hpp"
#include "backend/kernels.hpp"

#include <algorithm>
#include <utility>

namespace shardwise::ops {
namespace {

/// One row of keys, and what goes with them, if anything.
struct Load {
  graph::NodePtr keys;
  graph::NodePtr cargo;
};

Load room_for(const Load& model, std::int64_t length) {
  const auto like = [&](const graph::NodePtr& x) {
    return x ? graph::allocate(x->device, x->dtype, {1, length}) : nullptr;
  };
  return {like(model.keys), like(model.cargo)};
}

Load sort_own_part(const Load& part, Yield yield, std::int64_t origin) {
  if (yield == Yield::keys) return {sort_rows(part.keys), nullptr};
  const graph::NodePtr keys = graph::contiguous(part.keys);
  const graph::NodePtr indices = argsort_rows(keys);
  if (yield == Yield::cargo) {
    return {take_from_rows(keys, indices), take_from_rows(part.cargo, indices)};
  }
  Load sorted = {take_from_rows(keys, indices), indices};
  const graph::NodePtr shift = graph::constant(keys->device, int64, {}, origin);
  graph::write(indices, graph::apply(program::Operation::add, {indices, shift}));
  return sorted;
}

/// `borders` has where each sorted run begins, and the end. Gives the cargo if there is any.
graph::NodePtr merge_runs(Load load, std::vector<std::int64_t> borders, order::Ties ties) {
  borders.erase(std::unique(borders.begin(), borders.end()), borders.end());
  const auto runs = std::ssize(borders) - 1;
  const DType dtype = load.keys->dtype;
  if (runs <= 1) return load.cargo ? load.cargo : load.keys;
  if (!backend::kernels_of(load.keys->device).traits.merges_and_selects ||
      core::is_complex(dtype) || (load.cargo && itemsize(load.cargo->dtype) != 8)) {
    return sort_whole_rows(load.keys, load.cargo, load.cargo ? Yield::cargo : Yield::keys);
  }
  Load merged = room_for(load, load.keys->size());
  const auto border = [&](std::int64_t run) { return borders[std::min(run, runs)]; };
  const auto data = [](const graph::NodePtr& x) { return x ? x->data : nullptr; };
  for (std::int64_t width = 1; width < runs; width *= 2, std::swap(load, merged)) {
    for (std::int64_t run = 0; run < runs; run += 2 * width) {
      order::merge_on_cpu(dtype, {order::coding_of(dtype, ties), border(run), border(run + width),
                                  border(run + 2 * width), data(load.keys), data(merged.keys),
                                  data(load.cargo), data(merged.cargo)});
    }
  }
  return load.cargo ? load.cargo : load.keys;
}

graph::NodePtr sort_one_cut_row(const Line& line, const Load& part, Yield yield,
                                const Partition& held, const Partition& wanted) {
  const order::Ties ties = yield == Yield::keys ? order::Ties::apart : order::Ties::merged;
  Load sorted;
  line.attempt([&] { sorted = sort_own_part(part, yield, held.begin(line.rank())); });

  std::vector<std::int64_t> places;
  for (int rank = 1; rank < line.size(); ++rank) places.push_back(wanted.begin(rank));
  std::vector<std::int64_t> cuts = {0};
  for (const Cut& cut : find_cuts(line, sorted.keys, ties, places)) cuts.push_back(cut.before);
  cuts.push_back(sorted.keys->size());
  std::vector<std::int64_t> sent(line.size());
  std::transform(cuts.begin() + 1, cuts.end(), cuts.begin(), sent.begin(), std::minus());
  const Partition going = Partition::from_counts(std::move(sent));
  const Partition coming = line.transposed(going);
  std::vector<std::int64_t> borders = {0};
  for (int rank = 0; rank < line.size(); ++rank) borders.push_back(coming.end(rank));
  const auto traded = [&](const graph::NodePtr& row) {
    return row ? line.all_to_all([&] { return row; }, 1, going, coming) : nullptr;
  };
  Load received = {traded(sorted.keys), traded(sorted.cargo)};

  sorted = {};
  graph::NodePtr result;
  line.attempt([&] { result = merge_runs(std::move(received), std::move(borders), ties); });
  return result;
}

}  // namespace

graph::NodePtr sort_whole_rows(const graph::NodePtr& keys, const graph::NodePtr& cargo,
                               Yield yield) {
  if (yield == Yield::keys) return sort_rows(keys);
  return yield == Yield::indices ? argsort_rows(keys) : take_from_rows(cargo, argsort_rows(keys));
}

graph::NodePtr sort_cut_rows(const Line& line, graph::NodePtr keys, graph::NodePtr cargo,
                             Yield yield, const Partition& held, const Partition& wanted) {
  const std::int64_t rows = keys->shape[0];
  graph::NodePtr result;
  if (line.size() == 1 || rows == 0 || rows >= line.size()) {
    if (line.size() > 1) {
      keys = to_whole_rows(line, keys, held);
      if (cargo) cargo = to_whole_rows(line, cargo, held);
    }
    line.attempt([&] { result = sort_whole_rows(keys, cargo, yield); });
    keys = cargo = nullptr;
    if (line.size() == 1) return result;
    return line.reshard(result, line.split(0, Partition::balanced(rows, line.size())),
                        line.split(1, wanted));
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    Load part;
    line.attempt([&] { part = {row_of(keys, row), cargo ? row_of(cargo, row) : nullptr}; });
    graph::NodePtr sorted = sort_one_cut_row(line, part, yield, held, wanted);
    if (rows == 1) return sorted;
    line.attempt([&] {
      if (!result) result = graph::allocate(sorted->device, sorted->dtype, {rows, sorted->size()});
      graph::write(row_of(result, row), sorted);
    });
  }
  return result;
}

}  // namespace shardwise::ops
