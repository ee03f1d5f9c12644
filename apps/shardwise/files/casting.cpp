#include "files/casting.hpp"

#include <fmt/format.h>
#include <shardwise/shardwise.hpp>

#include <cmath>

#include "frame/display.hpp"
#include "frame/dtype_kind.hpp"
#include "language/source.hpp"

namespace shardwise::command {
namespace {

// True for each value that `dtype` cannot hold.
Array misfits(const Array& x, DType dtype) {
  const DTypeKind kind = kind_of(dtype);
  if (kind_of(x.dtype()) == DTypeKind::complex) {
    if (kind != DTypeKind::complex) return misfits(real(x), dtype) | (imag(x) != 0);
    return misfits(real(x), float32) | misfits(imag(x), float32);
  }
  if (kind == DTypeKind::boolean) return (x != 0) & (x != 1);
  if (is_inexact(dtype)) return isinf(x.astype(dtype)) & isfinite(x);
  if (!is_inexact(x.dtype())) {
    const Array cast = x.astype(dtype);
    return (cast.astype(x.dtype()) != x) | ((cast < 0) != (x < 0));
  }
  const bool is_signed = kind == DTypeKind::signed_integer;
  const double end = std::ldexp(1.0, 8 * static_cast<int>(itemsize(dtype)) - (is_signed ? 1 : 0));
  const Array whole = trunc(x.astype(promote_types(x.dtype(), float32)));
  return logical_not((whole >= (is_signed ? -end : 0.0)) & (whole < end));
}

Scalar chosen_fill(DType dtype, const std::optional<Packing>& source) {
  if (source && !source->rescales() && !source->missing.empty()) {
    const Scalar& own = source->missing.front();
    const Array number = full({}, own, {.dtype = source->numbers});
    if (!misfits(number, dtype).item<bool>() && (number.astype(dtype) == number).item<bool>()) {
      const Array cast = number.astype(dtype);
      return dtype == uint64 ? Scalar(cast.item<std::uint64_t>()) : cast.item<std::int64_t>();
    }
  }
  const int bits = 8 * static_cast<int>(itemsize(dtype));
  const std::uint64_t most = ~std::uint64_t{0} >> (64 - bits);
  const int margin = bits == 64 ? 1 : 0;
  if (kind_of(dtype) != DTypeKind::signed_integer) return most - margin;
  return margin - static_cast<std::int64_t>(most / 2);
}

}  // namespace

Cast checked_cast(const Array& x, DType dtype, const std::string& source, const Extents& offset) {
  if (promote_types(x.dtype(), dtype) == dtype) return {x.astype(dtype)};
  const Array lost = misfits(x, dtype);
  return {x.astype(dtype), [=, loses = any(lost)] {
            if (!loses.item<bool>()) return;
            const Shape shape = x.shape();
            const Extents extents(shape.begin(), shape.end());
            const auto flat = argmax(lost).item<std::int64_t>();
            throw ArgumentError(fmt::format(
                "{} holds {} at {}, which does not fit in {}; choose another --dtype, or let "
                "'shardwise eval' change such values, with clip, where or astype",
                in_quotes(source), values_text(element_at(x, flat)),
                shape_text(place_in(extents, flat, offset)), dtype_name(dtype)));
          }};
}

FillingCast::FillingCast(DType dtype, const std::optional<Packing>& source)
    : dtype_(dtype), fill_(chosen_fill(dtype, source)) {}

Cast FillingCast::cast(const ExactValues& x, const std::string& source, const Extents& offset) {
  const Array gaps = x.gaps();
  const Cast present = checked_cast(where(gaps, 0, x.numbers), dtype_, source, offset);
  return {where(gaps, fill_, present.values),
          [=, this, has_gaps = any(gaps),
           is_taken = any((present.values == fill_) & logical_not(gaps))] {
            present.verify();
            has_gaps_ |= has_gaps.item<bool>();
            is_taken_ |= is_taken.item<bool>();
            if (!has_gaps_ || !is_taken_) return;
            throw ArgumentError(fmt::format(
                "cannot cast {} to {}: {} would be both a value and the mark of a missing one; "
                "choose a wider --dtype",
                in_quotes(source), dtype_name(dtype_),
                values_text(full({}, fill_, {.dtype = dtype_}))));
          }};
}

std::optional<Array> FillingCast::fill_value() const {
  return has_gaps_ ? std::optional(full({1}, fill_, {.dtype = dtype_})) : std::nullopt;
}

}  // namespace shardwise::command
