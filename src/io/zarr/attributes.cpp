#include "io/zarr/attributes.hpp"

#include <algorithm>
#include <bit>

#include "core/dtype.hpp"
#include "io/conventions/packing.hpp"

namespace shardwise::io {
namespace {

// xarray spells the `_FillValue` of floats as the eight bytes of a float64, in base 64.
constexpr std::string_view base64_digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

std::string to_base64(double number) {
  std::uint64_t bits = __builtin_bswap64(std::bit_cast<std::uint64_t>(number));
  std::string text;
  for (; text.size() < 11; bits <<= 6U) text += base64_digits[bits >> 58U];
  return text + '=';
}

std::optional<double> from_base64(const std::string& text) {
  if (text.size() != 12 || text.find_first_not_of(base64_digits) != 11) return std::nullopt;
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < 10; ++i) bits = bits << 6U | base64_digits.find(text[i]);
  return std::bit_cast<double>(__builtin_bswap64(bits << 4U | base64_digits.find(text[10]) >> 2U));
}

/// False unless `value` is numbers in nested lists of that shape.
bool flatten(const Json& value, const core::Dims& shape, std::size_t axis,
             std::vector<const Json*>& leaves) {
  if (axis == shape.size()) {
    leaves.push_back(&value);
    return value.is_boolean() || number_in(value);
  }
  return value.is_array() && std::ssize(value) == shape[axis] &&
         std::all_of(value.begin(), value.end(),
                     [&](const Json& item) { return flatten(item, shape, axis + 1, leaves); });
}

template <class Number>
AttributeValue numbers_as(DType dtype, const core::Dims& shape,
                          const std::vector<const Json*>& leaves) {
  AttributeValue value{dtype, shape, {}};
  for (const Json* leaf : leaves) {
    const auto number =
        static_cast<Number>(leaf->is_boolean() ? leaf->get<bool>() : *number_in(*leaf));
    value.bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  return value;
}

AttributeValue from_zarr_attribute(const Json& value) {
  if (value.is_string()) return {{}, {}, value.get<std::string>()};
  core::Dims shape;
  for (const Json* level = &value; level->is_array(); level = &level->front()) {
    shape.push_back(std::ssize(*level));
    if (level->empty()) break;
  }
  std::vector<const Json*> leaves;
  if (shape.size() > core::max_axes || !flatten(value, shape, 0, leaves)) {
    return {{}, {}, dump_json(value, -1), true};
  }
  const auto all_are = [&](auto holds) {
    return !leaves.empty() &&
           std::ranges::all_of(leaves, [&](const Json* leaf) { return holds(*leaf); });
  };
  if (all_are([](const Json& leaf) { return leaf.is_boolean(); })) {
    return numbers_as<bool>(bool_, shape, leaves);
  }
  if (all_are(
          [](const Json& leaf) { return leaf.is_number_integer() && number_in(leaf) < 0x1p63L; })) {
    return numbers_as<std::int64_t>(int64, shape, leaves);
  }
  if (all_are([](const Json& leaf) { return leaf.is_number_unsigned(); })) {
    return numbers_as<std::uint64_t>(uint64, shape, leaves);
  }
  return numbers_as<double>(float64, shape, leaves);
}

Json nested(const AttributeValue& value, std::size_t axis, const long double*& next) {
  if (axis < value.shape.size()) {
    Json list = Json::array();
    for (std::int64_t i = 0; i < value.shape[axis]; ++i)
      list.push_back(nested(value, axis + 1, next));
    return list;
  }
  const long double number = *next++;
  if (value.dtype == bool_) return number != 0;
  if (core::is_inexact(value.dtype.value())) return json_number(static_cast<double>(number));
  return number < 0 ? Json(static_cast<std::int64_t>(number))
                    : Json(static_cast<std::uint64_t>(number));
}

}  // namespace

Attributes from_zarr_attributes(const Json& attributes) {
  Attributes result;
  if (!attributes.is_object()) return result;
  for (const auto& [key, value] : attributes.items()) {
    if (key == "_ARRAY_DIMENSIONS" || key.starts_with("_nczarr_") || key == "_NCProperties")
      continue;
    const std::optional<double> fill =
        key == "_FillValue" && value.is_string() ? from_base64(value) : std::nullopt;
    result[key] = from_zarr_attribute(fill ? json_number(*fill) : value);
  }
  return result;
}

Json to_zarr_attribute(const std::string& key, const AttributeValue& value,
                       std::optional<DType> dtype) {
  const bool is_fill = key == "_FillValue" && dtype;
  AttributeValue held = is_fill ? checked_fill(value, *dtype) : value;
  if (!held.dtype) return held.is_json ? parse_json(held.bytes) : Json(held.bytes);
  if (core::is_complex(*held.dtype)) {
    throw ArgumentError("a Zarr store has no complex attributes; store the two parts");
  }
  // netCDF has no scalars among its attributes, and its readers give one number as a scalar.
  if (held.shape == core::Dims{1}) held.shape = {};
  const std::vector<long double> numbers = real_numbers(held);
  if (is_fill && core::is_float(*dtype)) return to_base64(static_cast<double>(numbers[0]));
  const long double* next = numbers.data();
  return nested(held, 0, next);
}

}  // namespace shardwise::io
