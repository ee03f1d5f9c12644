#include "ops/order/small_windows.hpp"

#include <bit>

#include <shardwise/elementwise.hpp>

#include "array/handle.hpp"
#include "core/tiling.hpp"
#include "graph/reduce.hpp"

namespace shardwise::ops {
namespace {

struct Comparison {
  std::size_t low;
  std::size_t high;
};

/// Batcher's merge exchange (Knuth, 5.2.2 M), which sorts any number of elements.
std::vector<Comparison> network_for(std::size_t count) {
  std::vector<Comparison> network;
  const std::size_t top = std::bit_ceil(count) / 2;
  for (std::size_t p = top; p > 0; p /= 2) {
    for (std::size_t q = 2 * top, r = 0, d = p; q > p; q /= 2, r = p, d = q - p) {
      for (std::size_t i = 0; i + d < count; ++i) {
        if ((i & p) == r) network.push_back({i, i + d});
      }
    }
  }
  return network;
}

}  // namespace

bool has_small_windows(const graph::Node& x, core::AxisMask axes, const Wanted& wanted) {
  constexpr std::int64_t most_elements = 9;
  constexpr std::int64_t least_windows = 64;
  const std::int64_t windows = core::volume(graph::reduced_shape(x.shape, axes));
  return windows >= least_windows && x.size() <= most_elements * windows &&
         !core::is_complex(x.dtype) && !(wanted.rule.skips_nan && core::is_float(x.dtype)) &&
         graph::overlaps_itself(x);
}

Picks pick_from_small_windows(const graph::NodePtr& x, core::AxisMask axes, const Wanted& wanted) {
  const core::Dims places = graph::reduced_shape(x->shape, axes);
  const std::int64_t windows = core::volume(places);
  const core::Tiling layers(core::whole_box(x->shape), places, 1);
  std::vector<Array> sorted;
  for (std::int64_t k = 0; k < layers.count(); ++k)
    sorted.push_back(arrays::make_array(graph::slice(x, layers[k])));

  // Any NaN of a window reaches every element of its result, as it should.
  const std::int64_t count = std::ssize(wanted.q);
  std::vector<order::Position> positions;
  std::vector<bool> matters(sorted.size());
  for (const double q : wanted.q) {
    positions.push_back(order::position_of(wanted.rule, q, layers.count(), layers.count()));
    matters[positions.back().below] = matters[positions.back().above] = true;
  }
  const std::vector<Comparison> network = network_for(sorted.size());
  std::vector<std::pair<bool, bool>> is_needed(network.size());
  for (std::size_t k = network.size(); k-- > 0;) {
    const auto [low, high] = network[k];
    is_needed[k] = {matters[low], matters[high]};
    matters[low] = matters[high] = matters[low] || matters[high];
  }
  for (std::size_t k = 0; k < network.size(); ++k) {
    const Array a = sorted[network[k].low];
    const Array b = sorted[network[k].high];
    if (is_needed[k].first) sorted[network[k].low] = minimum(a, b);
    if (is_needed[k].second) sorted[network[k].high] = maximum(a, b);
  }

  Picks picks = room_for_picks(*x, windows, wanted);
  const auto row = [&](const graph::NodePtr& table, std::int64_t k) {
    return graph::reshape(graph::slice(table, core::Box{{k, 0}, {1, windows}}), places);
  };
  for (std::int64_t k = 0; k < count; ++k) {
    const auto& [below, above, weight] = positions[k];
    graph::write(row(picks.elements, k), arrays::peek("quantile", sorted[below]).node);
    graph::write(
        row(picks.elements, count + k),
        above == below ? row(picks.elements, k) : arrays::peek("quantile", sorted[above]).node);
    graph::write(row(picks.weights, k), graph::constant(x->device, float64, {}, weight));
  }
  return picks;
}

}  // namespace shardwise::ops
