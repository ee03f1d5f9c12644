// Sorts, and keeps the first of each run of equal elements.

#include <shardwise/communicator.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/order.hpp>

#include "array/primitive.hpp"
#include "backend/kernels.hpp"
#include "collective/pieces.hpp"
#include "collective/reshard.hpp"
#include "core/tiling.hpp"
#include "graph/perform.hpp"
#include "ops/order/rows.hpp"
#include "ops/order/split_sort.hpp"

namespace shardwise {
namespace {

namespace order = backend::order;

struct Runs {
  graph::NodePtr values;
  graph::NodePtr starts;  ///< If asked for. The last rank's end with the total count of elements.
};

/// `previous` holds the element before this rank's first one, which is at `origin`, unless that is
/// 0.
Runs find_runs(const graph::NodePtr& sorted, const graph::NodePtr& previous, std::int64_t origin,
               bool with_starts, std::optional<std::int64_t> end) {
  const Device device = sorted->device;
  const std::int64_t stretch = backend::kernels_of(sorted->device).traits.elements_in_item;
  const std::int64_t items = core::divide_up(sorted->size(), stretch);
  const auto sweep = [=, dtype = sorted->dtype, length = sorted->size()](graph::Addresses at) {
    const bool writes = at.size() > 3;
    const order::Heads step = {order::coding_of(dtype, order::Ties::merged),
                               at[0],
                               length,
                               stretch,
                               origin > 0 ? at[1] : nullptr,
                               static_cast<order::i64*>(at[2]),
                               writes ? at[3] : nullptr,
                               writes && with_starts ? static_cast<order::i64*>(at[4]) : nullptr,
                               origin};
    backend::kernels_of(device).run(dtype, step, items, stretch);
  };
  graph::NodePtr counts = graph::allocate(device, int64, {items});
  std::int64_t found = 0;
  if (items > 0) {
    graph::perform({sorted, previous}, {counts}, sweep);
    counts = ops::running_sum(counts);
    graph::read(graph::slice(counts, core::Box{{items - 1}, {1}}), &found);
  }
  Runs runs = {graph::allocate(device, sorted->dtype, {found}),
               graph::allocate(device, int64, {with_starts ? found + (end ? 1 : 0) : 0})};
  if (found > 0) graph::perform({sorted, previous, counts}, {runs.values, runs.starts}, sweep);
  if (with_starts && end) {
    graph::write(graph::slice(runs.starts, core::Box{{found}, {1}}),
                 graph::constant(device, int64, {}, *end));
  }
  return runs;
}

/// Collective. The last element of the rank before. Empty shards must come last.
std::vector<std::uint8_t> last_of_rank_before(const collective::Line& line,
                                              const graph::NodePtr& sorted) {
  const std::size_t width = itemsize(sorted->dtype);
  std::vector<std::uint8_t> lasts((line.size() + 1) * width);
  line.attempt([&] {
    if (sorted->size() == 0) return;
    graph::read(ops::part_of_row(sorted, 0, sorted->size() - 1, 1),
                &lasts[(line.rank() + 1) * width]);
  });
  line.all_reduce(lasts, Op::sum);
  const std::uint8_t* const before = &lasts[line.rank() * width];
  return {before, before + width};
}

std::vector<Array> compute_unique(const char* name, const arrays::Handle& x, bool with_counts) {
  const bool is_split = x.distribution.is_split();
  comm::Call call(name);
  collective::describe(call, x);
  const collective::Line line =
      is_split ? collective::Line(x.distribution, call) : collective::Line();
  graph::NodePtr row;
  line.attempt([&] {
    row = graph::reshape(x.node, {1, x.node->size()});
    if (with_counts || line.size() == 1) return;
    // What a rank has twice need not travel twice.
    row = ops::sort_rows(row);
    row = find_runs(row, row, 0, false, std::nullopt).values;
    row = graph::reshape(row, {1, row->size()});
  });
  std::vector<std::int64_t> total = {row->size()};
  line.all_reduce(total, Op::sum);
  const Partition shares = Partition::balanced(total[0], line.size());
  // Only indices depend on how the row is cut at first.
  row = ops::sort_cut_rows(line, std::move(row), nullptr, ops::Yield::keys, shares, shares);

  const std::vector<std::uint8_t> previous = last_of_rank_before(line, row);
  Runs runs;
  line.attempt([&] {
    const bool is_last = line.rank() + 1 == line.size();
    runs = find_runs(row, ops::uploaded(row->device, previous), shares.begin(line.rank()),
                     with_counts, is_last ? std::optional(shares.extent()) : std::nullopt);
  });
  row = nullptr;

  const auto joined = [&](const graph::NodePtr& piece) {
    if (!is_split) return arrays::make_array(piece, x.distribution);
    return x.distribution.communicator().join(arrays::make_array(piece));
  };
  const auto balanced = [&](const Array& y) {
    return is_split && !y.partition().is_balanced() ? redistribute(y) : y;
  };
  std::vector<Array> results = {balanced(joined(runs.values))};
  runs.values = nullptr;
  if (with_counts) {
    const Array starts = joined(runs.starts);
    results.push_back(balanced(starts.slice({Range{1, {}}}) - starts.slice({Range{{}, -1}})));
  }
  return results;
}

std::vector<Array> unique_primitive(const char* name, const Array& x, bool with_counts) {
  return arrays::primitive(
      name, arrays::Replay::never, {x},
      [=](arrays::Inputs in) {
        return compute_unique(name, collective::on_one_axis(name, arrays::handle_of(name, in[0])),
                              with_counts);
      },
      arrays::no_derivative);
}

}  // namespace

Array unique(const Array& x) { return unique_primitive("unique", x, false)[0]; }

UniqueCounts unique_counts(const Array& x) {
  const std::vector<Array> results = unique_primitive("unique_counts", x, true);
  return {results[0], results[1]};
}

}  // namespace shardwise
