// Sums of products over named axes, as products of matrices.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <string>

#include <shardwise/elementwise.hpp>
#include <shardwise/linalg.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "core/text.hpp"
#include "ops/arguments.hpp"

namespace shardwise {
namespace {

/// A letter, or a negative number for an axis under `...`, counted from its end.
using Labels = std::vector<int>;

struct Term {
  Array x;
  Labels labels;

  int axis_of(int label) const {
    return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
  }
  bool has(int label) const { return axis_of(label) < std::ssize(labels); }
};

Array in_order(const Term& term, const Labels& order) {
  std::vector<int> axes(order.size());
  std::ranges::transform(order, axes.begin(), [&](int label) { return term.axis_of(label); });
  return transpose(term.x, axes);
}

Labels joined(Labels first, const Labels& second, const Labels& third) {
  for (const Labels* more : {&second, &third})
    first.insert(first.end(), more->begin(), more->end());
  return first;
}

class Contraction {
 public:
  Contraction(std::vector<Term> terms, Labels output)
      : terms_(std::move(terms)), output_(std::move(output)) {}

  /// Throws ArgumentError if the axes of one label do not broadcast.
  void measure(const char* name) {
    for (const Term& term : terms_) {
      for (int axis = 0; axis < term.x.ndim(); ++axis) {
        const std::int64_t own = term.x.shape()[axis];
        std::int64_t& extent = extents_.try_emplace(term.labels[axis], 1).first->second;
        const std::int64_t twin = term.x.shape()[term.axis_of(term.labels[axis])];
        if (own != twin || (own != 1 && extent != 1 && own != extent)) {
          throw ArgumentError(fmt::format("{}: axes that go together have the extents {} and {}",
                                          name, own != twin ? twin : extent, own));
        }
        if (own != 1) extent = own;
      }
    }
  }

  Array run() {
    DType dtype = terms_[0].x.dtype();
    for (const Term& term : terms_) dtype = promote_types(dtype, term.x.dtype());
    for (Term& term : terms_) {
      term.x = term.x.astype(dtype);
      simplify(term);
    }
    for (Term& term : terms_) sum_what_is_left(term, dtype);
    while (terms_.size() > 1) {
      const auto [i, j] = smallest_pair();
      terms_[i] = product(terms_[i], terms_[j]);
      terms_.erase(terms_.begin() + j);
    }
    // `copy` lets go of borrowed memory.
    return in_order(terms_[0], output_).copy();
  }

 private:
  /// Takes its diagonals, and drops the axes along which it is broadcast.
  void simplify(Term& term) const {
    for (int axis = term.x.ndim(); axis-- > 0;) {
      const int label = term.labels[axis];
      const int twin = term.axis_of(label);
      if (twin == axis && term.x.shape()[axis] == extents_.at(label)) continue;
      term.labels.erase(term.labels.begin() + axis);
      term.x = twin == axis ? squeeze(term.x, axis)
                            : moveaxis(diagonal(term.x, {.axis1 = twin, .axis2 = axis}), -1, twin);
    }
  }

  bool is_wanted_beyond(int label, const Term& a, const Term& b) const {
    return std::ranges::count(output_, label) > 0 ||
           std::ranges::any_of(terms_, [&](const Term& other) {
             return &other != &a && &other != &b && other.has(label);
           });
  }

  void sum_what_is_left(Term& term, DType dtype) const {
    std::vector<int> axes;
    Labels kept;
    for (const int label : term.labels) {
      is_wanted_beyond(label, term, term) ? kept.push_back(label)
                                          : axes.push_back(term.axis_of(label));
    }
    if (!axes.empty()) term = {sum(term.x, axes).astype(dtype), kept};
  }

  std::pair<std::ptrdiff_t, std::ptrdiff_t> smallest_pair() const {
    std::pair<std::ptrdiff_t, std::ptrdiff_t> best = {0, 1};
    double least = HUGE_VAL;
    for (std::ptrdiff_t j = 1; j < std::ssize(terms_); ++j) {
      for (std::ptrdiff_t i = 0; i < j; ++i) {
        double size = 1;
        for (const auto& [label, extent] : extents_) {
          if ((terms_[i].has(label) || terms_[j].has(label)) &&
              is_wanted_beyond(label, terms_[i], terms_[j])) {
            size *= static_cast<double>(extent);
          }
        }
        if (size < least) std::tie(least, best) = std::pair(size, std::pair(i, j));
      }
    }
    return best;
  }

  /// The extents of `apart`, and then one for each of the groups.
  std::vector<std::int64_t> shape_of(const Labels& apart,
                                     std::initializer_list<Labels> groups = {}) const {
    std::vector<std::int64_t> shape(apart.size());
    std::ranges::transform(apart, shape.begin(), [&](int label) { return extents_.at(label); });
    for (const Labels& group : groups) {
      const std::vector<std::int64_t> own = shape_of(group);
      shape.push_back(std::reduce(own.begin(), own.end(), std::int64_t{1}, std::multiplies()));
    }
    return shape;
  }

  Term product(const Term& a, const Term& b) const {
    Labels batch;
    Labels rows;
    Labels inner;
    Labels columns;
    for (const int label : a.labels) {
      (!b.has(label) ? rows : is_wanted_beyond(label, a, b) ? batch : inner).push_back(label);
    }
    std::ranges::copy_if(b.labels, std::back_inserter(columns),
                         [&](int label) { return !a.has(label); });
    const Labels labels = joined(batch, rows, columns);
    if (inner.empty() || (rows.empty() && columns.empty())) {
      // No element is used twice in a sum, so one fused pass does it.
      const Labels all = joined(labels, inner, {});
      const Array terms = spread(a, all) * spread(b, all);
      std::vector<int> last(inner.size());
      std::iota(last.begin(), last.end(), static_cast<int>(labels.size()));
      return {inner.empty() ? terms : sum(terms, last).astype(terms.dtype()), labels};
    }
    const Array left =
        reshape(in_order(a, joined(batch, rows, inner)), shape_of(batch, {rows, inner}));
    const Array right =
        reshape(in_order(b, joined(batch, inner, columns)), shape_of(batch, {inner, columns}));
    return {reshape(matmul(left, right), shape_of(labels)), labels};
  }

  /// With an axis for each of these labels.
  static Array spread(const Term& term, const Labels& all) {
    Labels own;
    std::vector<int> added;
    for (int axis = 0; axis < std::ssize(all); ++axis) {
      term.has(all[axis]) ? own.push_back(all[axis]) : added.push_back(axis);
    }
    return expand_dims(in_order(term, own), added);
  }

  std::vector<Term> terms_;
  Labels output_;
  std::map<int, std::int64_t> extents_;
};

[[noreturn]] void refuse_subscripts(std::string_view subscripts, std::string_view problem) {
  throw ArgumentError(fmt::format("einsum: in {}, {}", core::quote(subscripts), problem));
}

/// `hidden(letters)` says how many axes `...` stands for.
template <class Hidden>
Labels parse_labels(std::string_view subscripts, std::string text, Hidden hidden) {
  const std::size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  if (!std::ranges::all_of(text, is_letter)) {
    refuse_subscripts(subscripts, "an operand's axes must be letters, with at most one '...'");
  }
  Labels labels(text.begin(), text.end());
  for (int axis = 1; dots != std::string::npos && axis <= hidden(std::ssize(text)); ++axis) {
    labels.insert(labels.begin() + static_cast<std::ptrdiff_t>(dots), -axis);
  }
  return labels;
}

Contraction parse_einsum(std::string_view subscripts, const std::vector<Array>& operands) {
  std::string text(subscripts);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::string inputs = text.substr(0, arrow) + ',';
  if (std::ranges::count(inputs, ',') != std::ssize(operands)) {
    refuse_subscripts(subscripts,
                      fmt::format("there are subscripts for {} operands, but {} are given",
                                  std::ranges::count(inputs, ','), operands.size()));
  }
  std::vector<Term> terms;
  terms.reserve(operands.size());
  std::map<int, int> uses;
  for (std::size_t begin = 0; const Array& x : operands) {
    const std::string own = inputs.substr(begin, inputs.find(',', begin) - begin);
    begin += own.size() + 1;
    terms.push_back(
        {x, parse_labels(subscripts, own, [&](auto letters) { return x.ndim() - letters; })});
    if (std::ssize(terms.back().labels) != x.ndim()) {
      refuse_subscripts(subscripts, fmt::format("{} does not fit an operand of {} axes",
                                                core::quote(own), x.ndim()));
    }
    for (const int label : terms.back().labels) ++uses[label];
  }
  Labels output;
  const int hidden = uses.empty() ? 0 : std::max(-uses.begin()->first, 0);
  if (arrow == std::string::npos) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) output.push_back(label);
    }
    return {terms, output};
  }
  output = parse_labels(subscripts, text.substr(arrow + 2), [&](auto) { return hidden; });
  const auto is_wrong = [&](int label) {
    return !uses.contains(label) || std::ranges::count(output, label) > 1;
  };
  if (std::ranges::any_of(output, is_wrong) ||
      (hidden > 0 && std::ranges::count(output, -1) == 0)) {
    refuse_subscripts(
        subscripts,
        "the result must name only the operands' letters, each once, and '...' if they have it");
  }
  return {terms, output};
}

template <class Make>
Array contracted(const char* name, const std::vector<Array>& operands, Make make) {
  arrays::Distribution split;
  for (const Array& x : operands) {
    if (const auto& own = arrays::peek(name, x).distribution; own.is_split()) split = own;
  }
  std::optional<Contraction> contraction;
  ops::check_arguments(name, split, [&] { contraction.emplace(make()).measure(name); });
  return contraction.value().run();
}

}  // namespace

Array einsum(std::string_view subscripts, const std::vector<Array>& operands) {
  return contracted("einsum", operands, [&] { return parse_einsum(subscripts, operands); });
}

Array tensordot(const Array& a, const Array& b, const std::vector<int>& of_a,
                const std::vector<int>& of_b) {
  static constexpr const char* name = "tensordot";
  return contracted(name, {a, b}, [&] {
    core::resolve_axes(name, of_a, a.ndim());
    core::resolve_axes(name, of_b, b.ndim());
    if (of_a.size() != of_b.size())
      throw ArgumentError("tensordot: name as many axes of each operand");
    Term left = {a, Labels(a.ndim())};
    Term right = {b, Labels(b.ndim())};
    std::iota(left.labels.begin(), left.labels.end(), 0);
    std::iota(right.labels.begin(), right.labels.end(), a.ndim());
    Labels output = joined(left.labels, right.labels, {});
    for (std::size_t k = 0; k < of_a.size(); ++k) {
      if (a.shape()[of_a[k]] != b.shape()[of_b[k]]) {
        throw ArgumentError(
            fmt::format("tensordot: axis {} of the first operand has {} elements, but axis {} of "
                        "the second has {}",
                        of_a[k], a.shape()[of_a[k]], of_b[k], b.shape()[of_b[k]]));
      }
      int& label = right.labels[core::resolve_axis(name, of_b[k], b.ndim())];
      std::erase(output, std::exchange(label, core::resolve_axis(name, of_a[k], a.ndim())));
      std::erase(output, label);
    }
    return Contraction({left, right}, output);
  });
}

Array tensordot(const Array& a, const Array& b, int count) {
  if (count < 0 || count > core::max_axes) {
    throw ArgumentError(fmt::format("tensordot: {} is not a number of axes", count));
  }
  std::vector<int> of_a(count);
  std::vector<int> of_b(count);
  std::iota(of_a.begin(), of_a.end(), -count);
  std::iota(of_b.begin(), of_b.end(), 0);
  return tensordot(a, b, of_a, of_b);
}

}  // namespace shardwise
