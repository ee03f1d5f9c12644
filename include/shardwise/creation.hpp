// Making arrays, and wrapping memory that you own.
//
// A call is Local, or Matched when `split` is set. Each rank then makes only its own shard, and
// nothing is sent. Constants and ranges take no memory until their elements are needed.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <shardwise/array.hpp>
#include <shardwise/communicator.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

/// The dtype and the place of a new array.
struct CreateOptions {
  std::optional<DType> dtype = {};    ///< If unset, it is NumPy's default for the function.
  std::optional<Device> device = {};  ///< If unset, it is the default device.
  std::optional<Split> split = {};    ///< If unset, the array is local.
};

/// The order of elements in memory. In `c` the last axis varies fastest, and in `fortran` the
/// first.
enum class Order : int { c, fortran };

/// Describes the memory that `wrap` is given.
struct WrapOptions {
  std::optional<Device> device = {};  ///< If unset, it is the host, whatever the default device is.
  Order order = Order::c;             ///< The order of the elements.
  std::vector<std::int64_t> strides = {};  ///< They count elements, and override `order`.
  /// The stream on which the caller uses the memory. Shardwise's work on the memory waits for that
  /// stream, which then waits for the work.
  Stream stream = {};
  /// It keeps the memory alive, and is released after Shardwise's last use.
  std::shared_ptr<const void> owner = {};
  /// A promise that nobody writes the memory until then, so that reads may be deferred and fused.
  bool constant = false;
};

namespace detail {
SHARDWISE_API Array adopt_values(std::shared_ptr<void> values, std::size_t count, DType dtype,
                                 const Shape& shape, const CreateOptions& options);
}

/// An array of `values` in C order. With `split`, every rank passes all of them.
template <Element T>
Array array(std::vector<T> values, const Shape& shape, const CreateOptions& options = {}) {
  using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;
  const auto held = std::make_shared<std::vector<Stored>>();
  if constexpr (std::same_as<T, bool>) {
    held->assign(values.begin(), values.end());
  } else {
    *held = std::move(values);
  }
  return detail::adopt_values({held, held->data()}, held->size(), dtype_of<T>(), shape, options);
}
/// A 1-d array of `values`.
template <Element T>
Array array(std::vector<T> values, const CreateOptions& options = {}) {
  const Shape shape{values.size()};
  return array(std::move(values), shape, options);
}

/// The caller's memory as an array, with no copy. The array is borrowed, and behaves like a
/// `std::span`. Its copies, slices and transposes, and the results of `join` and `local`, refer to
/// the same memory, and `set`, `assign` and `+=` write through to it. Every other operation has
/// read the memory when it returns, and so is not fused with the next one. Writing to `const` or
/// `.constant` memory is an ArgumentError.
SHARDWISE_API Array wrap(void* data, DType dtype, const Shape& shape,
                         const WrapOptions& options = {});
SHARDWISE_API Array wrap(const void* data, DType dtype, const Shape& shape,
                         const WrapOptions& options = {});
template <Element T>
requires(!std::is_const_v<T>) Array
    wrap(T* data, const Shape& shape, const WrapOptions& options = {}) {
  return wrap(static_cast<void*>(data), dtype_of<T>(), shape, options);
}
template <Element T>
Array wrap(const T* data, const Shape& shape, const WrapOptions& options = {}) {
  return wrap(static_cast<const void*>(data), dtype_of<T>(), shape, options);
}

/// Arrays that are filled with 0, with 1 and with `value`.
SHARDWISE_API Array zeros(const Shape& shape, const CreateOptions& options = {});
SHARDWISE_API Array ones(const Shape& shape, const CreateOptions& options = {});
SHARDWISE_API Array full(const Shape& shape, Scalar value, const CreateOptions& options = {});
/// The numbers from `start` up to `stop`, which is left out. By default `start` is 0 and `step` is
/// 1.
SHARDWISE_API Array arange(Scalar stop, const CreateOptions& options = {});
SHARDWISE_API Array arange(Scalar start, Scalar stop, const CreateOptions& options = {});
SHARDWISE_API Array arange(Scalar start, Scalar stop, Scalar step,
                           const CreateOptions& options = {});
/// `count` evenly spaced values, both ends included.
SHARDWISE_API Array linspace(double start, double stop, std::int64_t count,
                             const CreateOptions& options = {});
/// The options of `linspace`.
struct LinspaceOptions {
  bool endpoint = true;  ///< Without it, `stop` is one step beyond the last value.
};
/// The same, with a choice of whether `stop` is included.
SHARDWISE_API Array linspace(double start, double stop, std::int64_t count,
                             const LinspaceOptions& form, const CreateOptions& options);
/// The array API's name for an array whose values do not matter. They are zeros.
inline Array empty(const Shape& shape, const CreateOptions& options = {}) {
  return zeros(shape, options);
}

/// The options of `eye`.
struct EyeOptions {
  std::optional<std::int64_t> columns = {};  ///< If unset, there are as many as rows.
  std::int64_t k = 0;                        ///< How far the diagonal lies above the main one.
};
/// Ones on a diagonal, and zeros elsewhere.
SHARDWISE_API Array eye(std::int64_t rows, const EyeOptions& form = {},
                        const CreateOptions& options = {});

/// Matched. Filled arrays with the shape and layout of `x`, and with its dtype, device and split
/// unless those are given.
SHARDWISE_API Array zeros_like(const Array& x, const CreateOptions& options = {});
SHARDWISE_API Array ones_like(const Array& x, const CreateOptions& options = {});
SHARDWISE_API Array full_like(const Array& x, Scalar value, const CreateOptions& options = {});
inline Array empty_like(const Array& x, const CreateOptions& options = {}) {
  return zeros_like(x, options);
}

}  // namespace shardwise
