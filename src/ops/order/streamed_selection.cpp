#include "ops/order/streamed_selection.hpp"

#include <algorithm>

#include <shardwise/creation.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "graph/reduce.hpp"
#include "ops/indexed/combining.hpp"
#include "ops/unsplit.hpp"
#include "stream/pass.hpp"
#include "stream/streamed.hpp"

namespace shardwise::ops {
namespace {

using Words = std::vector<std::uint64_t>;

DType float_type_of(DType dtype) { return dtype == float64 ? float64 : float32; }

int key_bits(DType dtype) {
  return 8 * static_cast<int>(itemsize(core::is_float(dtype) ? float_type_of(dtype) : dtype));
}

Array reinterpreted(const Array& x, DType dtype) {
  const graph::NodePtr node = graph::contiguous(arrays::handle_of("quantile", x).node);
  return arrays::make_array(
      graph::over(node->buffer, node->data, node->device, dtype, node->shape, node->strides));
}

/// Unsigned numbers of `key_bits` that are in the order of the elements, with NaN last.
Array keys_of(const Array& x) {
  const int bits = key_bits(x.dtype());
  const std::uint64_t sign = std::uint64_t{1} << (bits - 1);
  const std::uint64_t all = sign + (sign - 1);
  if (!core::is_float(x.dtype())) {
    const bool is_signed = core::kind_of(x.dtype()) == core::Kind::signed_integer;
    return is_signed ? (x.astype(int64).astype(uint64) ^ sign) & all : x.astype(uint64);
  }
  const Array raw = reinterpreted(x.astype(float_type_of(x.dtype())), bits == 64 ? uint64 : uint32)
                        .astype(uint64);
  return where(isnan(x), all, where(raw >= sign, raw ^ all, raw | sign));
}

Array elements_of(const Array& keys, DType dtype) {
  const int bits = key_bits(dtype);
  const std::uint64_t sign = std::uint64_t{1} << (bits - 1);
  if (!core::is_float(dtype))
    return (core::kind_of(dtype) == core::Kind::signed_integer ? keys ^ sign : keys).astype(dtype);
  const Array raw = where(keys >= sign, keys ^ sign, keys ^ (sign + (sign - 1)));
  return reinterpreted(raw.astype(bits == 64 ? uint64 : uint32), float_type_of(dtype))
      .astype(dtype);
}

/// The most bits that one pass can count; the counts of all lines are held.
int digit_bits(const Array& x, core::AxisMask axes, const Wanted& wanted) {
  const std::int64_t lines = core::volume(graph::reduced_shape(core::to_dims(x.shape()), axes));
  const stream::Limits limits = stream::limits_of({&x, 1});
  int bits = 16;
  while (bits > 0 && !limits.may_hold((2 * std::ssize(wanted.q) * lines * 8) << bits)) --bits;
  return bits;
}

class DigitSearch {
 public:
  DigitSearch(const char* name, const Array& x, core::AxisMask axes)
      : name_(name),
        x_(x),
        axes_(axes),
        line_shape_(core::to_shape(graph::reduced_shape(core::to_dims(x.shape()), axes))),
        lines_(core::volume(core::to_dims(line_shape_))) {}

  /// For each of the prefixes, each line and each digit, how many keys go on so. The prefixes have
  /// `known` bits.
  Array count(const std::vector<Words>& prefixes, int known, int bits) const {
    const CreateOptions here = {.device = x_.device()};
    std::vector<stream::Operand> operands = {
        stream::broadcast(x_, x_.ndim()),
        stream::broadcast(reshape(arange(lines_, here), line_shape_), x_.ndim())};
    for (const Words& own : prefixes)
      operands.push_back(stream::broadcast(reshape(array(own, here), line_shape_), x_.ndim()));
    const std::int64_t table = lines_ << bits;
    const std::int64_t others = table * std::ssize(prefixes);
    const int rest = key_bits(x_.dtype()) - known - bits;
    const auto add = [=, name = name_](stream::State& state, arrays::Inputs in, const core::Box&) {
      const Array head = keys_of(in[0]) >> rest;
      const Array place = (head & ((1 << bits) - 1)).astype(int64) + (in[1] << bits);
      // The prefixes of a line differ, so a key has at most one of them.
      Array index = full_like(place, others);
      for (std::size_t k = 2; k < in.size(); ++k) {
        index =
            where((head >> bits) == in[k], place + static_cast<std::int64_t>(k - 2) * table, index);
      }
      state[0] = combined_at(name, backend::Combine::add, state[0], ravel(index),
                             ones({1}, {int64, index.device()}), 0, true);
    };
    const auto start = [=](arrays::Inputs in, const core::Box& tile) {
      stream::State state = {zeros({others + 1}, {int64, in[0].device()})};
      evaluate(state);
      add(state, in, tile);
      return state;
    };
    const auto merge = [](const stream::State& a, const stream::State& b) {
      return stream::State{a[0] + b[0]};
    };
    stream::Fold counting{name_, {others + 1}, {-1}, start, merge, {}, add};
    counting.scratch_width = 32;  // The keys, the indices, and what `combined_at` makes of those.
    return stream::fold(operands, core::to_dims(x_.shape()), std::move(counting), {}).at(0);
  }

  Bracket run(const Wanted& wanted, int most_bits) {
    const int total = key_bits(x_.dtype());
    const int passes = (total + most_bits - 1) / most_bits;
    const std::size_t targets = 2 * wanted.q.size();
    prefixes_.assign(targets, Words(lines_));
    for (int pass = 0, known = 0; pass < passes; ++pass) {
      const int bits = (total - known) / (passes - pass);
      std::vector<Words> distinct;
      const std::vector<std::vector<std::size_t>> slots = distinct_prefixes(distinct);
      stream::Postponement one_pass;
      const Array counts = count(distinct, known, bits);
      const Array gaps = pass == 0 ? count_nonzero(isnan(x_), core::axes_in(axes_)) : Array();
      one_pass.finish();
      if (pass == 0) aim(wanted, gaps);
      descend(counts.to_vector<std::int64_t>(), slots, bits);
      known += bits;
    }
    const auto table = [&](const auto& values) {
      std::vector<std::int64_t> shape = {std::ssize(wanted.q)};
      shape.insert(shape.end(), line_shape_.begin(), line_shape_.end());
      return reshape(array(values, {.device = x_.device()}), shape);
    };
    const auto side = [&](std::size_t first) {
      Words keys;
      for (std::size_t k = first; k < first + wanted.q.size(); ++k)
        keys.insert(keys.end(), prefixes_[k].begin(), prefixes_[k].end());
      return elements_of(table(keys), x_.dtype());
    };
    return {side(0), side(wanted.q.size()), table(weights_)};
  }

 private:
  /// Fills `distinct` with each line's different prefixes, and then with one that no key has. Gives
  /// the place there of each target's.
  std::vector<std::vector<std::size_t>> distinct_prefixes(std::vector<Words>& distinct) const {
    std::vector<std::vector<std::size_t>> slots(prefixes_.size(), std::vector<std::size_t>(lines_));
    for (std::int64_t line = 0; line < lines_; ++line) {
      std::size_t used = 0;
      for (std::size_t k = 0; k < prefixes_.size(); ++k) {
        std::size_t& slot = slots[k][line];
        while (slot < used && distinct[slot][line] != prefixes_[k][line]) ++slot;
        if (slot == distinct.size()) distinct.emplace_back(lines_, ~std::uint64_t{0});
        distinct[slot][line] = prefixes_[k][line];
        used = std::max(used, slot + 1);
      }
    }
    return slots;
  }

  void aim(const Wanted& wanted, const Array& gaps) {
    const std::vector<std::int64_t> nans = unsplit(gaps).to_vector<std::int64_t>();
    const std::int64_t length = x_.size() / lines_;
    places_.assign(prefixes_.size(), std::vector<std::int64_t>(lines_));
    for (std::size_t k = 0; k < wanted.q.size(); ++k) {
      for (std::int64_t line = 0; line < lines_; ++line) {
        const auto at = order::position_of(wanted.rule, wanted.q[k], length - nans[line], length);
        places_[k][line] = at.below;
        places_[wanted.q.size() + k][line] = at.above;
        weights_.push_back(at.weight);
      }
    }
  }

  void descend(const std::vector<std::int64_t>& counts,
               const std::vector<std::vector<std::size_t>>& slots, int bits) {
    for (std::size_t k = 0; k < prefixes_.size(); ++k) {
      for (std::int64_t line = 0; line < lines_; ++line) {
        const std::int64_t* own = &counts[(slots[k][line] * lines_ + line) << bits];
        std::uint64_t digit = 0;
        for (; digit + 1 < std::uint64_t{1} << bits && places_[k][line] >= own[digit]; ++digit)
          places_[k][line] -= own[digit];
        prefixes_[k][line] = prefixes_[k][line] << bits | digit;
      }
    }
  }

  const char* name_;
  Array x_;
  core::AxisMask axes_;
  Shape line_shape_;
  std::int64_t lines_;
  // For each element that is wanted, and each line: the digits so far, and its place among the
  // keys that start with them.
  std::vector<Words> prefixes_;
  std::vector<std::vector<std::int64_t>> places_;
  std::vector<double> weights_;
};

}  // namespace

bool can_select_in_passes(const Array& x, core::AxisMask axes, const Wanted& wanted) {
  return !core::is_complex(x.dtype()) && !wanted.q.empty() && digit_bits(x, axes, wanted) >= 6;
}

std::optional<Bracket> bracket_in_passes(const char* name, const Array& x, core::AxisMask axes,
                                         const Wanted& wanted) {
  if (stream::can_load(x) || !can_select_in_passes(x, axes, wanted)) return std::nullopt;
  Bracket found = DigitSearch(name, x, axes).run(wanted, digit_bits(x, axes, wanted));
  const arrays::Distribution cut =
      arrays::peek(name, x).distribution.only(~axes).mapped([](int axis) { return axis + 1; });
  for (Array* whole : {&found.below, &found.above, &found.weight})
    *whole = stream::make_streamed(stream::source_of(name, *whole, {}), cut);
  return found;
}

}  // namespace shardwise::ops
