#include <fmt/format.h>

#include <shardwise/creation.hpp>
#include <shardwise/cumulative.hpp>
#include <shardwise/indexed.hpp>

#include "array/primitive.hpp"
#include "collective/line.hpp"
#include "collective/pieces.hpp"
#include "collective/reshard.hpp"
#include "core/text.hpp"
#include "ops/align.hpp"
#include "ops/arguments.hpp"
#include "ops/indexed/combining.hpp"
#include "ops/shape/picking.hpp"

namespace shardwise {
namespace {

constexpr const char* sending = "send_rows";

/// A counting sort of one rank's rows by where they go.
struct Departures {
  Departures(const graph::NodePtr& given, int size) {
    const graph::NodePtr on_host =
        graph::transfer(graph::contiguous(graph::cast(given, int64)), Device::cpu());
    const std::span ranks(reinterpret_cast<const std::int64_t*>(on_host->data), given->size());
    std::vector<std::int64_t> next(size);
    for (const std::int64_t rank : ranks) {
      if (rank < 0 || rank >= size) {
        throw ArgumentError(fmt::format("send_rows: there is no rank {} among {}", rank, size));
      }
      ++next[rank];
    }
    counts = Partition::from_counts(next);
    for (int rank = 0; rank < size; ++rank) next[rank] = counts.begin(rank);
    order = graph::allocate(Device::cpu(), int64, given->shape);
    auto* const rows = reinterpret_cast<std::int64_t*>(order->data);
    for (std::int64_t row = 0; row < std::ssize(ranks); ++row) rows[next[ranks[row]]++] = row;
    order = graph::transfer(order, given->device);
  }

  Partition counts = Partition::balanced(0, 1);
  graph::NodePtr order;
};

std::vector<Array> rows_sent(arrays::Inputs inputs) {
  const arrays::Handle ranks =
      collective::on_one_axis(sending, arrays::handle_of(sending, inputs[0]));
  comm::Call call(sending);
  collective::describe(call.with("arrays", std::ssize(inputs) - 1), ranks);
  for (const Array& x : inputs.subspan(1))
    call.with("shape", arrays::peek(sending, x).shape).with("dtype", x.dtype());
  const collective::Line line(ranks.distribution, call);
  std::optional<Departures> found;
  line.attempt([&] { found.emplace(ranks.node, line.size()); });
  const Departures& leaving = found.value();
  const Partition arriving = line.transposed(leaving.counts);
  const arrays::Distribution result =
      line.split(0, line.counted([&] { return arriving.extent(); }));

  std::vector<Array> results;
  results.reserve(inputs.size() - 1);
  for (const Array& each : inputs.subspan(1)) {
    const arrays::Handle& x = arrays::handle_of(sending, each);
    const graph::NodePtr own = ops::aligned(sending, x, ranks.distribution, x.shape);
    const auto sorted = [&] {
      graph::NodePtr rows = graph::allocate(own->device, own->dtype, own->shape);
      ops::copy_picked({ops::as_rows(rows, 0, 1)}, {ops::as_rows(own, 0, 1), leaving.order});
      return rows;
    };
    results.push_back(
        arrays::make_array(line.all_to_all(sorted, 0, leaving.counts, arriving), result));
  }
  return results;
}

}  // namespace

std::vector<Array> send_rows(const Array& ranks, const std::vector<Array>& arrays) {
  ops::check_arguments(sending, ops::leading_distribution(sending, ranks, arrays), [&] {
    if (ranks.layout() != Layout::split || ranks.ndim() != 1 || core::is_inexact(ranks.dtype())) {
      throw ArgumentError(
          "send_rows: the ranks must be a split array of integers with one axis; join makes one of "
          "each rank's own");
    }
    for (const Array& x : arrays) {
      ops::check_same_device(sending, ranks.device(), x.device());
      if (x.ndim() > 0 && x.shape()[0] == ranks.size()) continue;
      throw ArgumentError(
          fmt::format("send_rows: an array has shape {}, but there are ranks for {} rows",
                      core::to_text(arrays::peek(sending, x).shape), ranks.size()));
    }
  });
  std::vector<Array> inputs = {ranks};
  inputs.insert(inputs.end(), arrays.begin(), arrays.end());
  return arrays::primitive(
      sending, arrays::Replay::never, inputs, rows_sent, [](const arrays::Backward& back) {
        if (back.input != back.output + 1) return Array();
        const Array origins =
            send_rows(back.inputs[0], {cumsum(ones_like(back.inputs[0], {int64})) - 1})[0];
        return ops::combined_at(sending, backend::Combine::replace,
                                zeros_like(back.inputs[back.input]), origins, back.cotangent, 0);
      });
}

}  // namespace shardwise
