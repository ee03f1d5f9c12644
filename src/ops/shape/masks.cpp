// Picking and changing entries where a mask is true.

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include <shardwise/creation.hpp>
#include <shardwise/manipulation.hpp>

#include "array/handle.hpp"
#include "array/primitive.hpp"
#include "collective/line.hpp"
#include "core/text.hpp"
#include "ops/align.hpp"
#include "ops/arguments.hpp"
#include "ops/shape/picking.hpp"

namespace shardwise {
namespace {

using arrays::Distribution;

/// The entries of an axis where a 1-d condition holds, each on the rank that has it.
struct Sieve {
  /// `then` does this rank's part, under the agreement if there is one.
  Sieve(const char* name, const arrays::Handle& condition, const arrays::Handle& x, int axis,
        core::FunctionRef<graph::NodePtr(const Sieve&)> then)
      : whole(x.distribution), shape(x.shape) {
    if (!whole.is_split() && condition.distribution.layout() != Layout::local) {
      whole = condition.distribution.mapped([axis](int) { return axis; });
    }
    source = ops::aligned(name, x, whole, shape);
    ops::check_operand(name, condition, whole);
    const graph::NodePtr mask =
        whole.is_split() ? ops::moved(name, condition, whole.permuted({axis})) : condition.node;
    collective::along_axis(comm::Call(name), {source, whole, shape}, axis,
                           [&](const collective::Line& line) {
                             const Partition counts = line.counted([&] {
                               found.emplace(graph::cast(mask, bool_));
                               made = then(*this);
                               return found->count();
                             });
                             kept = whole.with(axis, counts);
                             shape[axis] = counts.extent();
                           });
  }

  const ops::TruePlaces& places() const { return found.value(); }

  Distribution whole;  ///< How the array is laid out for the work, and `source` this rank's part.
  graph::NodePtr source;
  std::optional<ops::TruePlaces> found;
  graph::NodePtr made;
  Distribution kept;  ///< These two are of the array of the entries.
  core::Dims shape;
};

Array sifted(const char* name, const Array& condition, const Array& x, int axis);

void check_fits(const char* name, const core::Dims& value, const core::Dims& shape) {
  if (value.size() <= shape.size() && core::broadcast_shapes(name, value, shape) == shape) return;
  throw ArgumentError(fmt::format("{}: a value of shape {} does not broadcast to shape {}", name,
                                  core::to_text(value), core::to_text(shape)));
}

/// `x` with `values`, which are broadcast, in the entries that `sifted` picks.
Array refilled(const char* name, const Array& condition, const Array& x, int axis,
               const Array& values) {
  const auto compute = [name, axis](arrays::Inputs in) {
    graph::NodePtr places;
    const Sieve sieve(name, arrays::handle_of(name, in[0]), arrays::handle_of(name, in[1]), axis,
                      [&](const Sieve& own) {
                        places = own.places().places();
                        return graph::evaluate(graph::copy(own.source));
                      });
    const arrays::Handle& given = arrays::handle_of(name, in[2]);
    check_fits(name, given.shape, sieve.shape);
    const graph::NodePtr entries = graph::broadcast(
        graph::cast(ops::aligned(name, given, sieve.kept, sieve.shape), sieve.made->dtype),
        sieve.kept.box(sieve.shape).extent);
    ops::copy_picked({ops::as_rows(sieve.made, axis, axis + 1), places},
                     {ops::as_rows(entries, axis, axis + 1)});
    return arrays::make_array(
        sieve.made, sieve.whole.layout() == Layout::local ? given.distribution : sieve.whole);
  };
  return arrays::primitive(
      name, arrays::Replay::repeated, {condition, x, values}, compute,
      [name, axis](const arrays::Backward& back) {
        const Array& g = back.cotangent;
        if (back.input == 0) return Array();
        if (back.input == 2) return sifted(name, back.inputs[0], g, axis);
        return refilled(name, back.inputs[0], g, axis, zeros({}, {g.dtype(), g.device()}));
      });
}

Array sifted(const char* name, const Array& condition, const Array& x, int axis) {
  const auto compute = [name, axis](arrays::Inputs in) {
    const Sieve sieve(name, arrays::handle_of(name, in[0]), arrays::handle_of(name, in[1]), axis,
                      [&](const Sieve& own) {
                        return own.places().entries_of(ops::as_rows(own.source, axis, axis + 1));
                      });
    return arrays::make_array(graph::reshape(sieve.made, sieve.kept.box(sieve.shape).extent),
                              sieve.kept);
  };
  return arrays::primitive(name, arrays::Replay::never, {condition, x}, compute,
                           [name, axis](const arrays::Backward& back) {
                             if (back.input == 0) return Array();
                             return refilled(name, back.inputs[0], zeros_like(back.inputs[1]), axis,
                                             back.cotangent);
                           });
}

/// The shape of `x` with the axes that the mask spans made one.
std::vector<std::int64_t> merged_shape(const char* name, const Array& x, const Array& mask) {
  const core::Dims& shape = arrays::peek(name, x).shape;
  const core::Dims& spanned = arrays::peek(name, mask).shape;
  ops::check_arguments(name, ops::leading_distribution(name, x, mask), [&] {
    ops::check_same_device(name, x.device(), mask.device());
    if (mask.dtype() != bool_) {
      throw ArgumentError(fmt::format("{}: the mask is {}, but must be bool; use take for indices",
                                      name, dtype_name(mask.dtype())));
    }
    if (spanned.size() > shape.size() ||
        !std::equal(spanned.begin(), spanned.end(), shape.begin())) {
      throw ArgumentError(
          {Cause::index},
          fmt::format("{}: a mask of shape {} does not match the leading axes of shape {}", name,
                      core::to_text(spanned), core::to_text(shape)));
    }
  });
  std::vector<std::int64_t> merged = {mask.size()};
  merged.insert(merged.end(), shape.begin() + spanned.size(), shape.end());
  return merged;
}

/// How far each place of the last two axes lies above the main diagonal.
Array heights(const char* name, const Array& x) {
  const core::Dims& shape = arrays::peek(name, x).shape;
  if (shape.empty()) throw ArgumentError(fmt::format("{}: a 0-d array has no triangles", name));
  const CreateOptions there = {.device = x.device()};
  return arange(shape.back(), there) -
         expand_dims(arange(shape[shape.size() - (shape.size() > 1 ? 2 : 1)], there), -1);
}

}  // namespace

Array tril(const Array& x, std::int64_t k) { return where(heights("tril", x) <= k, x, false); }

Array triu(const Array& x, std::int64_t k) { return where(heights("triu", x) >= k, x, false); }

Array compress(const Array& condition, const Array& x, std::optional<int> axis) {
  if (!axis) return compress(condition, ravel(x), 0);
  int along = 0;
  ops::check_arguments("compress", ops::leading_distribution("compress", x, condition), [&] {
    ops::check_same_device("compress", x.device(), condition.device());
    along = core::resolve_axis("compress", *axis, x.ndim());
    const core::Dims& given = arrays::peek("compress", condition).shape;
    if (given == core::Dims{x.shape()[along]}) return;
    throw ArgumentError(
        fmt::format("compress: the condition has shape {}, but axis {} needs one of shape ({},)",
                    core::to_text(given), along, x.shape()[along]));
  });
  return sifted("compress", condition, x, along);
}

Array masked(const Array& x, const Array& mask) {
  const Array rows = reshape(x, merged_shape("masked", x, mask));
  return sifted("masked", ravel(mask), rows, 0);
}

void set_masked(Array& x, const Array& mask, const Operand& value) {
  constexpr const char* name = "set_masked";
  const std::vector<std::int64_t> merged = merged_shape(name, x, mask);
  Array values = value.array() != nullptr ? *value.array()
                                          : full({}, *value.scalar(), {x.dtype(), x.device()});
  ops::check_same_device(name, x.device(), values.device());
  if (values.ndim() == std::ssize(merged)) {
    if (values.shape()[0] != 1) {
      const Array rows = reshape(x, merged);
      return x.assign(reshape(refilled(name, ravel(mask), rows, 0, values), x.shape()));
    }
    values = squeeze(values, 0);
  }
  // Every entry gets the same value, so none needs to know its place among them.
  check_fits(name, arrays::peek(name, values).shape, {merged.begin() + 1, merged.end()});
  Array spread = mask;
  while (spread.ndim() < x.ndim()) spread = expand_dims(spread, -1);
  x.assign(where(spread, values.astype(x.dtype()), x));
}

Array flatnonzero(const Array& x) {
  const auto compute = [](arrays::Inputs in) {
    const arrays::Handle& flat = arrays::handle_of("flatnonzero", in[0]);
    const Sieve sieve("flatnonzero", flat, flat, 0, [&](const Sieve& own) {
      return own.places().places(flat.distribution.box(flat.shape).offset[0]);
    });
    return arrays::make_array(sieve.made, sieve.kept);
  };
  return arrays::primitive("flatnonzero", arrays::Replay::never, {ravel(x.astype(bool_))}, compute,
                           arrays::zero_derivative);
}

std::vector<Array> nonzero(const Array& x) {
  const core::Dims& shape = arrays::peek("nonzero", x).shape;
  if (shape.empty()) throw ArgumentError("nonzero: a 0-d array has no axes; use flatnonzero");
  std::vector<Array> indices(shape.size());
  Array rest = flatnonzero(x);
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis) {
    indices[axis] = rest % shape[axis];
    rest = floor_divide(rest, shape[axis]);
  }
  indices[0] = rest;
  return indices;
}

}  // namespace shardwise
