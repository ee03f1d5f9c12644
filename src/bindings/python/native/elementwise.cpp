#include <shardwise/binding.hpp>

#include "topics.hpp"

namespace shardwise::python {
namespace {

void expect_common_beside(const char* name, const Operand& number, const Operand& other) {
  if (number.scalar() != nullptr && other.array() != nullptr) {
    detail::expect_common_number(name, *number.scalar(), *other.array());
  }
}

void bind_binary(nb::module_& m, const char* name, Array (*function)(Operand, Operand)) {
  // The operators try this first. NotImplemented asks them to convert an operand.
  m.def(
      name,
      [name, function](nb::handle left, nb::handle right) -> nb::object {
        Maybe<Operand> a = operand_from(left);
        Maybe<Operand> b = operand_from(right);
        if (!a || !b) return nb::not_implemented();
        return to_python([&] {
          const Unlocked unlocked;
          expect_common_beside(name, *a, *b);
          expect_common_beside(name, *b, *a);
          return function(std::move(*a), std::move(*b));
        }());
      },
      nb::arg().none(), nb::arg().none());
}

}  // namespace

void bind_elementwise(nb::module_& m) {
#define ROW(name) \
  { #name, shardwise::name }
  for (const auto& [name, function] :
       std::initializer_list<std::pair<const char*, Array (*)(const Array&)>>{
           ROW(abs),    ROW(acos),          ROW(acosh),    ROW(angle),          ROW(asin),
           ROW(asinh),  ROW(atan),          ROW(atanh),    ROW(bitwise_invert), ROW(ceil),
           ROW(conj),   ROW(cos),           ROW(cosh),     ROW(deg2rad),        ROW(erf),
           ROW(exp),    ROW(expm1),         ROW(floor),    ROW(imag),           ROW(isfinite),
           ROW(isinf),  ROW(isnan),         ROW(log),      ROW(log10),          ROW(log1p),
           ROW(log2),   ROW(logical_not),   ROW(negative), ROW(positive),       ROW(rad2deg),
           ROW(real),   ROW(reciprocal),    ROW(relu),     ROW(rint),           ROW(sigmoid),
           ROW(sign),   ROW(signbit),       ROW(sin),      ROW(sinh),           ROW(sqrt),
           ROW(square), ROW(stop_gradient), ROW(tan),      ROW(tanh),           ROW(trunc)}) {
    define(m, name, function);
  }
  for (const auto& [name, function] :
       std::initializer_list<std::pair<const char*, Array (*)(Operand, Operand)>>{
           ROW(add),           ROW(atan2),
           ROW(bitwise_and),   ROW(bitwise_left_shift),
           ROW(bitwise_or),    ROW(bitwise_right_shift),
           ROW(bitwise_xor),   ROW(copysign),
           ROW(divide),        ROW(equal),
           ROW(floor_divide),  ROW(greater),
           ROW(greater_equal), ROW(hypot),
           ROW(less),          ROW(less_equal),
           ROW(logaddexp),     ROW(logical_and),
           ROW(logical_or),    ROW(logical_xor),
           ROW(maximum),       ROW(minimum),
           ROW(multiply),      ROW(nextafter),
           ROW(not_equal),     ROW(pow),
           ROW(remainder),     ROW(subtract)}) {
    bind_binary(m, name, function);
  }
#undef ROW
  define(m, "round", [](const Array& x, int decimals) { return round(x, decimals); });
  define(m, "where", [](const Array& condition, const Operand& a, const Operand& b) {
    Array result = where(condition, a, b);
    for (const Operand& each : {a, b}) expect_common_beside("where", each, result);
    return result;
  });
  define(m, "clip", [](const Array& x, const Maybe<Operand>& least, const Maybe<Operand>& most) {
    for (const Maybe<Operand>& bound : {least, most}) {
      if (bound) expect_common_beside("clip", *bound, x);
    }
    return clip(x, least, most);
  });
  define(m, "nan_to_num",
         [](const Array& x, double nan, Maybe<double> posinf, Maybe<double> neginf) {
           return nan_to_num(x, {nan, posinf, neginf});
         });
}

}  // namespace shardwise::python
