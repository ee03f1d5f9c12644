#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <vector>

#include <shardwise/creation.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/order.hpp>
#include <shardwise/reduction.hpp>

#include "array/primitive.hpp"
#include "backend/cpu/memory.hpp"
#include "backend/kernels.hpp"
#include "collective/pieces.hpp"
#include "collective/reduce.hpp"
#include "core/text.hpp"
#include "core/tiling.hpp"
#include "graph/perform.hpp"
#include "ops/arguments.hpp"
#include "ops/operands.hpp"
#include "ops/order/cuts.hpp"
#include "stream/pass.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

using Ends = std::pair<double, double>;

/// How many bins there are in a unit, if that finds each edge to within a bin, and otherwise 0.
double scale_of(const std::vector<double>& edges) {
  const double scale = static_cast<double>(edges.size() - 1) / (edges.back() - edges.front());
  for (std::size_t i = 0; i < edges.size(); ++i) {
    if (!(std::abs((edges[i] - edges.front()) * scale - static_cast<double>(i)) < 1)) return 0;
  }
  return scale;
}

[[noreturn]] void refuse_histogram(const std::string& problem) {
  throw ArgumentError("histogram: " + problem);
}

void check_operands(const Array& x, const Array& weights) {
  if (core::is_complex(x.dtype())) {
    refuse_histogram("complex numbers have no order; take real, imag or abs first");
  }
  if (weights.has_value() && weights.shape() != x.shape()) {
    refuse_histogram(fmt::format("the weights have shape {}, but the array has {}",
                                 core::to_text(core::to_dims(weights.shape())),
                                 core::to_text(core::to_dims(x.shape()))));
  }
}

/// The edges and the counts are each held about twice on the host.
void check_bin_count(std::int64_t bins) {
  if (bins < 1) return;
  core::check_extents("histogram", {bins});
  backend::cpu::require_memory(4 * sizeof(double) * bins, "a histogram with so many bins");
}

/// NumPy's: `linspace` in the dtype of the edges if the ends are elements, and else in float64.
Array even_edges(std::int64_t bins, Ends ends, DType dtype, bool ends_are_elements) {
  auto [low, high] = ends;
  const auto refuse = [&](const char* need) {
    refuse_histogram(fmt::format("cannot cut the range from {} to {} into {} bins; it needs {}",
                                 ends.first, ends.second, bins, need));
  };
  if (bins < 1 || !(low <= high) || !std::isfinite(high - low)) {
    refuse(ends_are_elements && bins > 0 ? "finite elements, or else a range"
                                         : "a bin or more, and a rising range of finite width");
  }
  const CreateOptions on_host = {.dtype = ends_are_elements ? dtype : float64,
                                 .device = Device::cpu()};
  const double margin = low == high ? 0.5 : 0;
  const Array first = full({}, low, on_host) - margin;
  const Array last = full({}, high, on_host) + margin;
  const Array index = arange(bins + 1, {.device = Device::cpu()});
  const Array step = (last - first) / bins;
  const Array counted = index.astype(first.dtype());
  const Array offsets = step.item<double>() == 0 ? counted / bins * (last - first) : counted * step;
  Array edges = where(index == bins, last, offsets + first).astype(dtype);
  if (!all(edges.slice({Range{{}, -1}}) < edges.slice({Range{1, {}}})).item<bool>()) {
    refuse("fewer bins, or a wider dtype to tell their edges apart");
  }
  return edges;
}

/// One rank's totals. `weights` is null, or has the shape of `x` and real numbers.
template <class Edge>
graph::NodePtr tally_own(const graph::NodePtr& x, const graph::NodePtr& weights,
                         const std::vector<Edge>& edges) {
  constexpr bool in_integers = std::is_integral_v<Edge>;
  const Device device = x->device;
  const DType dtype = in_integers                                      ? int64
                      : x->dtype == float32 || itemsize(x->dtype) <= 2 ? float32
                                                                       : float64;
  const DType total = weights && core::is_float(weights->dtype) ? float64 : int64;
  const auto count = std::ssize(edges) - 1;
  const auto bins = [&] {
    if constexpr (in_integers) {
      return backend::order::IntegerBins{nullptr, count};
    } else {
      return backend::order::EdgeBins{nullptr, count, edges.front(), edges.back(), scale_of(edges)};
    }
  }();
  const graph::NodePtr table = ops::uploaded(device, edges);
  graph::NodePtr totals = ops::zeroed(device, total, {count});

  // What has to be cast or computed first is stored a slab at a time.
  const auto is_ready = [](const graph::NodePtr& y, DType wanted) {
    return !y || (y->dtype == wanted && !y->recipe && graph::is_contiguous(*y));
  };
  const std::int64_t most =
      is_ready(x, dtype) && is_ready(weights, total)
          ? x->size() + 1
          : std::min<std::int64_t>(backend::kernels_of(x->device).traits.slab_bytes, 1 << 24);
  const core::Tiling slabs(x->shape, most);
  for (std::int64_t slab = 0; slab < slabs.count(); ++slab) {
    const auto part = [&](const graph::NodePtr& y, DType as) {
      return graph::contiguous(graph::cast(graph::slice(y, slabs[slab]), as));
    };
    const graph::NodePtr values = part(x, dtype);
    graph::perform(
        {values, weights ? part(weights, total) : values, table}, {totals},
        [=, length = values->size(), weighted = weights != nullptr](graph::Addresses at) {
          auto placed = bins;
          placed.edges = static_cast<const Edge*>(at[2]);
          const backend::order::Tally job = {at[0], weighted ? at[1] : nullptr, length, at[3]};
          backend::kernels_of(device).tally(dtype, total, placed, job);
        });
  }
  return totals;
}

/// No value if the weights cannot stream beside the elements.
template <class Edge>
Array tally_streamed(const Array& x, const Array& weights, const std::vector<Edge>& edges) {
  std::vector<stream::Operand> operands = {stream::broadcast(x, x.ndim())};
  if (weights.has_value()) operands.push_back(stream::broadcast(weights, x.ndim()));
  const auto start = [edges](arrays::Inputs in, const core::Box&) {
    const auto node_of = [](const Array& y) { return arrays::peek("histogram", y).node; };
    return stream::State{arrays::make_array(
        tally_own(node_of(in[0]), in.size() > 1 ? node_of(in[1]) : nullptr, edges))};
  };
  const auto merge = [](const stream::State& a, const stream::State& b) {
    return stream::State{a[0] + b[0]};
  };
  const std::vector<Array> totals =
      stream::fold(operands, core::to_dims(x.shape()),
                   {"histogram", {std::ssize(edges) - 1}, {-1}, start, merge}, {});
  return totals.empty() ? Array() : totals[0];
}

/// As int64, float64 or complex128.
template <class Edge>
Array tally_all(const Array& x, const Array& weights, const std::vector<Edge>& edges) {
  if (weights.has_value() && core::is_complex(weights.dtype())) {
    const Array re = tally_all(x, real(weights), edges);
    return re + tally_all(x, imag(weights), edges) * std::complex<double>(0, 1);
  }
  if (stream::is_streamed(x) || stream::is_streamed(weights)) {
    if (Array totals = tally_streamed(x, weights, edges); totals.has_value()) return totals;
  }
  Array values = x;
  graph::NodePtr own_weights;
  if (weights.has_value()) {
    const Operand first = x;
    const Operand second = weights;
    const ops::Operands both("histogram", {&first, &second});
    values = both.result(both.node(0, x.dtype()));
    own_weights = both.node(1, weights.dtype());
  }
  const arrays::Handle& handle = arrays::handle_of("histogram", values);
  const auto own = [&] { return tally_own(handle.node, own_weights, edges); };
  if (!handle.distribution.is_split()) return arrays::make_array(own(), handle.distribution);
  comm::Call call("histogram");
  collective::describe(call, handle);
  const std::string_view bytes(reinterpret_cast<const char*>(edges.data()),
                               edges.size() * sizeof(Edge));
  call.with("low", edges.front()).with("high", edges.back());
  call.with("hash of edges", std::hash<std::string_view>{}(bytes) >> 1U);
  return arrays::make_array(
      collective::reduce_over_ranks(handle.distribution.group(), call, Op::sum, own,
                                    handle.distribution.ranks_along(handle.distribution.axes())));
}

/// Whether float64 could put an element of `x` on the wrong side of an edge, and integers can serve
/// instead. Where no integer dtype holds both, NumPy compares in float64 too.
bool needs_integers(DType x, const Array& edges) {
  if ((x != int64 && x != uint64) || !core::is_integer(edges.dtype())) return false;
  const Array first = edges.slice({0});
  const Array last = edges.slice({-1});
  if (std::max(-first.item<double>(), last.item<double>()) < 0x1p53) return false;
  return edges.dtype() == x || std::min(first.item<std::int64_t>(), last.item<std::int64_t>()) >= 0;
}

Array totals_between(const Array& x, const Array& weights, const Array& edges) {
  if (!needs_integers(x.dtype(), edges)) return tally_all(x, weights, edges.to_vector<double>());
  const auto in_signed_order = [&](const Array& y) {
    return x.dtype() == int64 ? y : y.astype(int64) ^ std::numeric_limits<std::int64_t>::min();
  };
  return tally_all(in_signed_order(x), weights, in_signed_order(edges).to_vector<std::int64_t>());
}

Array counts_between(const Array& x, const Array& weights, const Array& edges, bool density) {
  const Array totals = totals_between(x, weights, edges);
  const DType dtype = weights.has_value() ? weights.dtype() : int64;
  if (!density) return totals.astype(dtype);
  // The difference of two rising integers is exact in uint64.
  const Array placed = edges.astype(core::is_float(edges.dtype()) ? edges.dtype() : uint64);
  const Array widths = placed.slice({Range{1, {}}}) - placed.slice({Range{{}, -1}});
  return totals / widths.astype(float64).to(x.device()) / sum(totals);
}

Array weights_among(arrays::Inputs inputs, std::size_t place) {
  return inputs.size() > place ? inputs[place] : Array();
}

std::vector<Array> count_evenly(arrays::Inputs inputs, std::int64_t bins, std::optional<Ends> range,
                                bool density) {
  const Array& x = inputs[0];
  const bool from_elements = !range && x.size() > 0;
  Ends ends = range.value_or(Ends{0, 1});
  if (from_elements) {
    stream::Postponement one_pass;
    const Array least = min(x);
    const Array greatest = max(x);
    one_pass.finish();
    ends = {least.item<double>(), greatest.item<double>()};
  }
  const DType dtype = core::is_float(x.dtype()) ? x.dtype() : float64;
  const arrays::Distribution& distribution = arrays::peek("histogram", x).distribution;
  Array edges;
  ops::check_arguments("histogram", distribution,
                       [&] { edges = even_edges(bins, ends, dtype, from_elements); });
  const Array counts = counts_between(x, weights_among(inputs, 1), edges, density);
  edges = edges.to(x.device());
  if (from_elements && x.layout() == Layout::per_rank) {
    edges = arrays::make_array(arrays::handle_of("histogram", edges).node, distribution);
  }
  return {counts, edges};
}

template <class Edge>
void check_rising(const Array& edges) {
  const std::vector<Edge> values = edges.to_vector<Edge>();
  const auto fall = std::ranges::adjacent_find(values, [](Edge a, Edge b) { return !(a <= b); });
  if (fall == values.end()) return;
  refuse_histogram(fmt::format("the edges must rise, but {} is followed by {}", fall[0], fall[1]));
}

Array count_between_edges(arrays::Inputs inputs, bool density) {
  const Array& edges = inputs[1];
  ops::check_arguments("histogram", arrays::peek("histogram", inputs[0]).distribution, [&] {
    if (edges.dtype() == int64) return check_rising<std::int64_t>(edges);
    edges.dtype() == uint64 ? check_rising<std::uint64_t>(edges) : check_rising<double>(edges);
  });
  return counts_between(inputs[0], weights_among(inputs, 2), edges, density);
}

/// Counts are constant between their jumps; weights and edges that follow the elements are not.
arrays::Derivative histogram_derivative(const HistogramOptions& options) {
  if (options.weights.has_value() || options.density) return arrays::no_derivative;
  if (options.range) return arrays::zero_derivative;
  return [](const arrays::Backward& back) {
    if (back.output == 0) return Array();
    throw ArgumentError(
        "grad: the result depends on the parameters through histogram, whose edges have no "
        "derivative; give it a range, or pass it stop_gradient(x)");
  };
}

}  // namespace

HistogramResult histogram(const Array& x, std::int64_t bins, const HistogramOptions& options) {
  ops::check_arguments("histogram", arrays::peek("histogram", x).distribution, [&] {
    check_operands(x, options.weights);
    check_bin_count(bins);
  });
  std::vector<Array> inputs = {x};
  if (options.weights.has_value()) inputs.push_back(options.weights);
  const std::vector<Array> results = arrays::primitive(
      "histogram", arrays::Replay::repeated, arrays::Inputs(inputs),
      [bins, range = options.range, density = options.density](arrays::Inputs given) {
        return count_evenly(given, bins, range, density);
      },
      histogram_derivative(options));
  return {results[0], results[1]};
}

HistogramResult histogram(const Array& x, const Array& edges, const HistogramOptions& options) {
  ops::check_arguments("histogram", arrays::peek("histogram", x).distribution, [&] {
    check_operands(x, options.weights);
    if (edges.ndim() != 1 || edges.size() < 2 || core::is_complex(edges.dtype())) {
      refuse_histogram(
          fmt::format("the edges must be a list of two or more real numbers, not {} of shape {}",
                      dtype_name(edges.dtype()), core::to_text(core::to_dims(edges.shape()))));
    }
    if (edges.layout() == Layout::split) {
      refuse_histogram("the edges are split, but every rank needs them all; all_gather them first");
    }
    check_bin_count(edges.size() - 1);
  });
  std::vector<Array> inputs = {x, edges};
  if (options.weights.has_value()) inputs.push_back(options.weights);
  const Array counts = arrays::primitive(
      "histogram", arrays::Replay::repeated, arrays::Inputs(inputs),
      [density = options.density](arrays::Inputs given) {
        return count_between_edges(given, density);
      },
      histogram_derivative(options));
  return {counts, edges};
}

}  // namespace shardwise
