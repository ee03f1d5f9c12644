// Finding values in a sorted array, and what is made of that.

#include <fmt/format.h>

#include <algorithm>

#include <bit>
#include <shardwise/creation.hpp>
#include <shardwise/cumulative.hpp>
#include <shardwise/indexed.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/order.hpp>
#include <shardwise/reduction.hpp>

#include "array/primitive.hpp"
#include "backend/kernels.hpp"
#include "core/text.hpp"
#include "graph/perform.hpp"
#include "ops/align.hpp"
#include "ops/arguments.hpp"
#include "ops/indexed/combining.hpp"
#include "ops/shape/take.hpp"
#include "ops/unsplit.hpp"

namespace shardwise {
namespace {

graph::NodePtr located(const graph::NodePtr& sorted, const graph::NodePtr& values, Side side) {
  namespace order = backend::order;
  if (sorted->size() == 0 || values->size() == 0)
    return graph::constant(values->device, int64, values->shape, 0);
  graph::NodePtr counts = graph::allocate(values->device, int64, values->shape);
  graph::perform({graph::contiguous(sorted), graph::contiguous(values)}, {counts},
                 [side, device = values->device, dtype = values->dtype, length = sorted->size(),
                  size = values->size()](graph::Addresses at) {
                   const order::Locate step = {order::coding_of(dtype, order::Ties::merged),
                                               at[0],
                                               length,
                                               at[1],
                                               side == Side::right,
                                               static_cast<order::i64*>(at[2])};
                   backend::kernels_of(device).run(
                       dtype, step, size, std::bit_width(static_cast<std::uint64_t>(length)));
                 });
  return counts;
}

/// On every rank, if that takes no more memory than a shard of `values` does, or little.
Array gathered_if_small(const Array& table, const Array& values) {
  constexpr std::int64_t small = 1 << 16;
  if (table.layout() != Layout::split) return table;
  const Communicator& comm = table.communicator();
  const std::int64_t share = values.size() / (values.layout() == Layout::split ? comm.size() : 1);
  return table.size() <= std::max(share, small) ? comm.all_gather(table) : table;
}

/// Each element's place in `x` flattened, split as that is.
Array flat_places(const Array& x) { return cumsum(ones_like(x, {int64})) - 1; }

/// Each value goes to the rank in whose shard its place is, and the answer comes back.
Array searched_over_ranks(const char* name, const Array& given, const Array& values, Side side) {
  const Communicator& comm = given.communicator();
  const auto even = arrays::Distribution::split(name, Split(comm), {given.size()});
  const Array sorted =
      arrays::make_array(ops::moved(name, arrays::handle_of(name, given), even), even);
  const Partition shards = sorted.partition();
  const auto counts_here = [&](const Array& wanted) {
    return located(arrays::handle_of(name, sorted).node, arrays::handle_of(name, wanted).node,
                   side);
  };
  if (values.layout() != Layout::split) {
    ops::check_operand(name, arrays::peek(name, values), arrays::peek(name, sorted).distribution);
    return comm.all_reduce(arrays::make_array(counts_here(values)));
  }
  std::vector<std::int64_t> lasts(comm.size() - 1);
  for (int rank = 1; rank < comm.size(); ++rank) lasts[rank - 1] = shards.begin(rank) - 1;
  const Array borders = comm.all_gather(take(sorted, array(lasts, {.device = sorted.device()})));
  const Array flat = ravel(values);
  const std::vector<Array> arrived =
      send_rows(searchsorted(borders, flat, {side}), {flat, flat_places(flat)});
  const Array counts =
      comm.join(arrays::make_array(counts_here(arrived[0])) + shards.begin(comm.rank()));
  const Array found = ops::combined_at(name, backend::Combine::replace, zeros_like(flat, {int64}),
                                       arrived[1], counts, 0);
  return redistribute(reshape(found, values.shape()), values.split().value());
}

Array searched(const char* name, const Array& sorted, const Array& values, Side side) {
  const DType dtype = promote_types(sorted.dtype(), values.dtype());
  const auto in_dtype = [&](const Array& x) { return x.dtype() == dtype ? x : x.astype(dtype); };
  const Array table = in_dtype(gathered_if_small(sorted, values));
  const bool is_split = table.layout() == Layout::split;
  return arrays::primitive(
      name, is_split ? arrays::Replay::repeated : arrays::Replay::captured,
      {table, in_dtype(values)},
      [=](arrays::Inputs in) {
        if (is_split) return searched_over_ranks(name, in[0], in[1], side);
        const arrays::Distribution result = ops::leading_distribution(name, in[1], in[0]);
        return arrays::make_array(
            located(ops::on_every_rank(name, arrays::handle_of(name, in[0]), result),
                    arrays::handle_of(name, in[1]).node, side),
            result);
      },
      arrays::zero_derivative);
}

Array found_by_search(const Array& values, const Array& among) {
  const Array sorted = sort(among);
  // Where int64 meets uint64 the search would be in floats, which cannot tell neighbours apart.
  const bool mixes_signs = core::is_integer(values.dtype()) && core::is_integer(among.dtype()) &&
                           !core::is_integer(promote_types(values.dtype(), among.dtype()));
  const Array places =
      searched("isin", sorted, mixes_signs ? values.astype(among.dtype()) : values, Side::left);
  const Array nearest = ops::take_checked("isin", sorted, minimum(places, among.size() - 1), 0);
  return values == (values.layout() == Layout::split ? nearest : ops::unsplit(nearest));
}

/// No value unless they are integers that lie close enough for a table of bools.
Array found_in_table(const Array& values, const Array& among) {
  constexpr std::uint64_t longest = 1 << 22;
  const DType dtype = promote_types(values.dtype(), among.dtype());
  if (!core::is_integer(dtype) || among.layout() != Layout::local) return {};
  // The differences wrap, so whatever lies below the least is far above the table.
  const Array least = min(among).astype(uint64);
  const auto last = (max(among).astype(uint64) - least).item<std::uint64_t>();
  if (last >= longest || std::cmp_greater(last / 8, values.size() + among.size())) return {};
  const auto places = [&](const Array& x) {
    return minimum(x.astype(uint64) - least, last + 1).astype(int64);
  };
  const Array table = ops::combined_at("isin", backend::Combine::replace,
                                       zeros({last + 2}, {bool_, among.device()}), places(among),
                                       ones({1}, {bool_, among.device()}), 0);
  return ops::take_checked("isin", table, places(values), 0);
}

void check_table(const char* name, const Array& table, const Array& values) {
  ops::check_arguments(name, ops::leading_distribution(name, table, values), [&] {
    ops::check_same_device(name, table.device(), values.device());
    if (table.ndim() == 1) return;
    throw ArgumentError(
        fmt::format("{}: the array that gives the order has shape {}, but must have one axis", name,
                    core::to_text(arrays::peek(name, table).shape)));
  });
}

}  // namespace

Array searchsorted(const Array& sorted, const Array& values, const SearchOptions& options) {
  constexpr const char* name = "searchsorted";
  check_table(name, sorted, values);
  if (!options.sorter.has_value()) return searched(name, sorted, values, options.side);
  ops::check_arguments(name, ops::leading_distribution(name, sorted, values), [&] {
    if (options.sorter.shape() != sorted.shape())
      throw ArgumentError("searchsorted: the sorter must have the shape of the array");
  });
  return searched(name, take(sorted, options.sorter), values, options.side);
}

Array digitize(const Array& values, const Array& edges, const DigitizeOptions& options) {
  constexpr const char* name = "digitize";
  check_table(name, edges, values);
  const auto compute = [side = options.right ? Side::left : Side::right](arrays::Inputs in) {
    const Array& given = in[1];
    bool rises = true;
    ops::check_arguments(name, ops::leading_distribution(name, in[0], given), [&] {
      if (core::is_complex(promote_types(in[0].dtype(), given.dtype())))
        throw ArgumentError("digitize: it takes real numbers");
      const Array earlier = given.slice({Range{{}, -1}});
      const Array later = given.slice({Range{1, {}}});
      rises = !any(later < earlier).item<bool>();
      if (!rises && any(later > earlier).item<bool>())
        throw ArgumentError("digitize: the edges must never fall, or never rise");
    });
    return rises ? searched(name, given, in[0], side)
                 : given.size() - searched(name, flip(given), in[0], side);
  };
  return arrays::primitive(name, arrays::Replay::repeated, {values, edges}, compute,
                           arrays::zero_derivative);
}

Array isin(const Array& values, const Array& among, const IsinOptions& options) {
  constexpr const char* name = "isin";
  const Array flat = ravel(among);
  check_table(name, flat, values);
  if (flat.size() == 0) return full_like(values, options.invert, {bool_});
  const auto compute = [](arrays::Inputs in) {
    const Array found = found_in_table(in[0], in[1]);
    return found.has_value() ? found : found_by_search(in[0], in[1]);
  };
  const Array found =
      arrays::primitive(name, arrays::Replay::repeated, {values, gathered_if_small(flat, values)},
                        compute, arrays::zero_derivative);
  return options.invert ? ~found : found;
}

SortedByKey sort_by_key(const Array& keys, const std::vector<Array>& payloads,
                        const SortOptions& options) {
  constexpr const char* name = "sort_by_key";
  for (const Array& x : payloads) {
    check_table(name, keys, x);
    ops::check_arguments(name, ops::leading_distribution(name, keys, x), [&] {
      if (x.ndim() > 0 && x.shape()[0] == keys.size()) return;
      throw ArgumentError(
          fmt::format("sort_by_key: a payload has shape {}, but there are keys for {} rows",
                      core::to_text(arrays::peek(name, x).shape), keys.size()));
    });
  }
  check_table(name, keys, keys);
  const Array order = argsort(keys, 0, options);
  SortedByKey sorted = {ops::take_checked(name, keys, order, 0), payloads};
  for (Array& x : sorted.payloads) x = ops::take_checked(name, x, order, 0);
  return sorted;
}

UniqueInverse unique_inverse(const Array& x) {
  const Array values = unique(x);
  return {values, searched("unique_inverse", values, x, Side::left)};
}

UniqueAll unique_all(const Array& x) {
  constexpr const char* name = "unique_all";
  const auto [values, counts] = unique_counts(x);
  const Array inverse = searched(name, values, x, Side::left);
  const Array firsts =
      ops::combined_at(name, backend::Combine::minimum, full_like(counts, x.size()), ravel(inverse),
                       flat_places(x), 0);
  return {values, firsts, inverse, counts};
}

}  // namespace shardwise
