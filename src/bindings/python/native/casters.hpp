// How the library's types cross to and from Python. The package has put arguments into these forms
// already: an enumeration is its number, and axes and shapes are lists.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include <shardwise/shardwise.hpp>

#include "handle.hpp"

namespace shardwise::python {

/// A float that `jit` may be following.
struct Number {
  Scalar value;
};

/// Of a Python number that fits, or a Number. NumPy's scalars are not weak, so they are left out.
std::optional<Scalar> scalar_from(nb::handle object);
std::optional<Array> array_from(nb::handle object);
std::optional<Operand> operand_from(nb::handle object);

/// For a type that only comes from Python, and may have no default value.
template <class T, std::optional<T> (*convert)(nb::handle)>
struct ArgumentCaster {
  using Value = T;
  template <class U>
  using Cast = nb::detail::movable_cast_t<U>;
  template <class U>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(nb::handle object, std::uint32_t, nb::detail::cleanup_list*) noexcept {
    value = convert(object);
    return value.has_value();
  }
  explicit operator T&() { return *value; }
  explicit operator T&&() { return std::move(*value); }

  std::optional<T> value;
};

}  // namespace shardwise::python

namespace nanobind::detail {

template <class Enum>
struct ShardwiseEnumCaster {
  NB_TYPE_CASTER(Enum, const_name("int"))

  bool from_python(handle object, std::uint32_t, cleanup_list*) noexcept {
    int number = 0;
    const bool fits = try_cast(object, number);
    value = static_cast<Enum>(number);
    return fits;
  }
  static handle from_cpp(Enum given, rv_policy, cleanup_list*) noexcept {
    return PyLong_FromLong(static_cast<long>(given));
  }
};

template <>
struct type_caster<shardwise::Array>
    : shardwise::python::ArgumentCaster<shardwise::Array, shardwise::python::array_from> {
  static constexpr auto Name = const_name("Array");
  static handle from_cpp(shardwise::Array x, rv_policy, cleanup_list*) noexcept {
    return shardwise::python::to_python(std::move(x)).release();
  }
};
template <>
struct type_caster<shardwise::Scalar>
    : shardwise::python::ArgumentCaster<shardwise::Scalar, shardwise::python::scalar_from> {
  static constexpr auto Name = const_name("complex");
};
template <>
struct type_caster<shardwise::Operand>
    : shardwise::python::ArgumentCaster<shardwise::Operand, shardwise::python::operand_from> {
  static constexpr auto Name = const_name("Array | complex");
};

// NOLINTBEGIN(bugprone-macro-parentheses): it is a type
#define SHARDWISE_ENUM(name) \
  template <>                \
  struct type_caster<shardwise::name> : ShardwiseEnumCaster<shardwise::name> {};
// NOLINTEND(bugprone-macro-parentheses)
SHARDWISE_ENUM(ConvolveMode)
SHARDWISE_ENUM(DType)
SHARDWISE_ENUM(DeviceChoice)
SHARDWISE_ENUM(FileFormat)
SHARDWISE_ENUM(Indexing)
SHARDWISE_ENUM(Layout)
SHARDWISE_ENUM(Op)
SHARDWISE_ENUM(PadMode)
SHARDWISE_ENUM(Platform)
SHARDWISE_ENUM(Side)
SHARDWISE_ENUM(Transport)
SHARDWISE_ENUM(fft::Norm)
SHARDWISE_ENUM(linalg::QrMode)
#undef SHARDWISE_ENUM

}  // namespace nanobind::detail
