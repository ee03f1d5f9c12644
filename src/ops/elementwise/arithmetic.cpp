// Elementwise arithmetic: NumPy's choice of dtype in front of the table's operations.

#include "ops/elementwise/arithmetic.hpp"

#include <fmt/format.h>

#include <optional>
#include <utility>

#include "core/text.hpp"
#include "ops/elementwise/recorded.hpp"

namespace shardwise {
namespace {

using graph::NodePtr;
using ops::Operands;
using program::Operation;

// Up to here, vectorised products cost less than the general power of integers.
constexpr int most_factors = 8;

NodePtr arithmetic_node(Operation operation, const Operands& both) {
  const DType dtype = ops::arithmetic_type(operation, both);
  return graph::apply(operation, {both.node(0, dtype), both.node(1, dtype)});
}

Array arithmetic(const char* name, Operation operation, const Operand& a, const Operand& b) {
  return ops::combine(name, operation, {&a, &b}, arithmetic_node, ops::rule_of(operation));
}

NodePtr power_node(Operation operation, const Operands& both) {
  const DType dtype = ops::arithmetic_type(operation, both);
  const std::optional<double> exponent = ops::real_number(both[1]);
  if (core::is_integer(dtype) && exponent && *exponent < 0) {
    throw ArgumentError(
        fmt::format("power: {} cannot be raised to the negative integer {}; use a float for either",
                    dtype_name(dtype), core::to_text(*both[1].scalar())));
  }
  const NodePtr base = both.node(0, dtype);
  // NumPy's shortcuts, which are exact where the general function is not.
  if (exponent == 1) return graph::detach(base);
  if (exponent == 2) return graph::apply(Operation::multiply, {base, base});
  if (exponent == 0.5) return graph::apply(Operation::square_root, {base});
  if (exponent == -1 && core::is_float(dtype)) return graph::apply(Operation::reciprocal, {base});
  if (core::is_integer(dtype) && exponent > 2 && exponent <= most_factors) {
    NodePtr product = base;
    for (int factors = 1; factors < *exponent; ++factors) {
      product = graph::apply(Operation::multiply, {product, base});
    }
    return product;
  }
  return graph::apply(operation, {base, both.node(1, dtype)});
}

Array in_own_type(const char* name, Operation operation, const Array& x) {
  return ops::map(name, x, ops::rule_of(operation), [=](const NodePtr& node) {
    ops::check_domain(name, operation, node->dtype);
    return graph::apply(operation, {node});
  });
}

/// Where NumPy has no loop for bools, it takes the next one.
NodePtr bools_as_int8(const NodePtr& x) { return x->dtype == bool_ ? graph::cast(x, int8) : x; }

NodePtr complex_only(Operation operation, const NodePtr& x) {
  return core::is_complex(x->dtype) ? graph::apply(operation, {x}) : graph::detach(x);
}

Array unchanged(const ops::Point& at) { return at.cotangent(); }

/// Whether `bound` is an integer below all values of an integer dtype, or else above them all.
bool lies_beyond(const Operand& bound, DType dtype, bool below) {
  return bound.scalar() != nullptr && !core::fits(*bound.scalar(), dtype) &&
         (ops::real_number(bound) < 0) == below;
}

}  // namespace

void ops::refuse_dtype(const char* name, DType dtype) {
  const char* way_out = dtype == bool_            ? "use ^ or ~, or cast to an integer with astype"
                        : core::is_complex(dtype) ? "take real, imag or abs first"
                                                  : "cast with astype first";
  throw ArgumentError({Cause::dtype},
                      fmt::format("{}: not defined for {}; {}", name, dtype_name(dtype), way_out));
}

DType ops::arithmetic_type(Operation operation, const Operands& operands) {
  DType dtype = operands.common_type();
  if (operation == Operation::divide && !core::is_inexact(dtype)) dtype = float64;
  if (dtype == bool_ && operation != Operation::subtract && !program::accepts(operation, dtype)) {
    dtype = int8;
  }
  check_domain(operands.operation(), operation, dtype);
  return dtype;
}

Array add(Operand a, Operand b) { return arithmetic("add", Operation::add, a, b); }
Array subtract(Operand a, Operand b) { return arithmetic("subtract", Operation::subtract, a, b); }
Array multiply(Operand a, Operand b) { return arithmetic("multiply", Operation::multiply, a, b); }
Array divide(Operand a, Operand b) { return arithmetic("divide", Operation::divide, a, b); }
Array floor_divide(Operand a, Operand b) {
  return arithmetic("floor_divide", Operation::floor_divide, a, b);
}
Array remainder(Operand a, Operand b) {
  return arithmetic("remainder", Operation::remainder, a, b);
}
Array maximum(Operand a, Operand b) { return arithmetic("maximum", Operation::maximum, a, b); }
Array minimum(Operand a, Operand b) { return arithmetic("minimum", Operation::minimum, a, b); }
Array bitwise_and(Operand a, Operand b) {
  return arithmetic("bitwise_and", Operation::bitwise_and, a, b);
}
Array bitwise_or(Operand a, Operand b) {
  return arithmetic("bitwise_or", Operation::bitwise_or, a, b);
}
Array bitwise_xor(Operand a, Operand b) {
  return arithmetic("bitwise_xor", Operation::bitwise_xor, a, b);
}
Array bitwise_left_shift(Operand a, Operand b) {
  return arithmetic("bitwise_left_shift", Operation::shift_left, a, b);
}
Array bitwise_right_shift(Operand a, Operand b) {
  return arithmetic("bitwise_right_shift", Operation::shift_right, a, b);
}

Array power(Operand a, Operand b) {
  return ops::combine("power", Operation::power, {&a, &b}, power_node,
                      ops::rule_of(Operation::power));
}
Array pow(Operand a, Operand b) { return power(std::move(a), std::move(b)); }

Array clip(const Array& x, std::optional<Operand> min, std::optional<Operand> max) {
  ops::check_has_value("clip", x);
  Array result = x;
  // A number is weak beside both of the arrays.
  for (const auto* bound : {&min, &max}) {
    if (!*bound || (*bound)->array() == nullptr) continue;
    const DType common = promote_types(result.dtype(), (*bound)->array()->dtype());
    if (common != result.dtype()) result = result.astype(common);
  }
  if (min && lies_beyond(*min, result.dtype(), true)) min.reset();
  if (max && lies_beyond(*max, result.dtype(), false)) max.reset();
  if (min) result = arithmetic("clip", Operation::maximum, result, *min);
  if (max) result = arithmetic("clip", Operation::minimum, result, *max);
  return min || max ? result : positive(result);
}

Array negative(const Array& x) { return in_own_type("negative", Operation::negative, x); }
Array bitwise_invert(const Array& x) { return in_own_type("bitwise_invert", Operation::invert, x); }
Array abs(const Array& x) { return in_own_type("abs", Operation::absolute, x); }
Array sign(const Array& x) { return in_own_type("sign", Operation::sign, x); }
Array isnan(const Array& x) { return in_own_type("isnan", Operation::is_nan, x); }
Array isinf(const Array& x) { return in_own_type("isinf", Operation::is_infinite, x); }
Array isfinite(const Array& x) { return in_own_type("isfinite", Operation::is_finite, x); }
Array positive(const Array& x) { return ops::map("positive", x, unchanged, graph::detach); }

Array square(const Array& x) {
  const auto rule = [](const ops::Point& at) { return at.cotangent() * (2 * at.operand(0)); };
  return ops::map("square", x, rule, [](const NodePtr& node) {
    const NodePtr base = bools_as_int8(node);
    return graph::apply(Operation::multiply, {base, base});
  });
}

Array reciprocal(const Array& x) {
  return ops::map("reciprocal", x, ops::rule_of(Operation::reciprocal), [](const NodePtr& node) {
    return graph::apply(Operation::reciprocal, {bools_as_int8(node)});
  });
}

Array relu(const Array& x) {
  const auto rule = [](const ops::Point& at) { return where(at.result() > 0, at.cotangent(), 0); };
  return ops::map("relu", x, rule, [](const NodePtr& node) {
    if (core::is_complex(node->dtype)) ops::refuse_dtype("relu", node->dtype);
    return graph::apply(Operation::maximum, {node, ops::number_like(node, 0)});
  });
}

Array real(const Array& x) {
  return ops::map("real", x, unchanged,
                  [](const NodePtr& node) { return complex_only(Operation::real_part, node); });
}

Array imag(const Array& x) {
  const auto rule = [](const ops::Point& at) {
    return core::is_complex(at.operand(0).dtype()) ? at.cotangent() * std::complex<double>(0, -1)
                                                   : Array();
  };
  return ops::map("imag", x, rule, [](const NodePtr& node) {
    if (core::is_complex(node->dtype)) return graph::apply(Operation::imag_part, {node});
    return graph::constant(node->device, node->dtype, node->shape, 0);
  });
}

Array conj(const Array& x) {
  const auto rule = [](const ops::Point& at) { return conj(at.cotangent()); };
  return ops::map("conj", x, rule, [](const NodePtr& node) {
    return complex_only(Operation::conjugate, bools_as_int8(node));
  });
}

}  // namespace shardwise
