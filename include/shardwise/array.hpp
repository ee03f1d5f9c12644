#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <shardwise/device.hpp>
#include <shardwise/dtype.hpp>
#include <shardwise/export.hpp>
#include <shardwise/partition.hpp>
#include <shardwise/scalar.hpp>
#include <shardwise/selection.hpp>
#include <shardwise/shape.hpp>

namespace shardwise {

class Array;
class Communicator;
class Split;
namespace detail {
struct ArrayAccess;
}

enum class Layout : int {
  local,     ///< Not tied to other ranks. Beside a split operand, all ranks' must be equal.
  per_rank,  ///< Known to differ by rank: from local(), recv, scan, shift, or computed from those.
  split      ///< One global array, cut along an axis or several.
};

/// Write access to this rank's elements, in C order. It keeps them alive; while it lives, the array
/// is borrowed: its copies and slices alias it, and operations read it before they return.
template <Element T>
class Borrow {
 public:
  Borrow(Borrow&&) noexcept = default;
  ~Borrow() = default;

  /// On the array's device; order GPU work on `device().stream()`.
  T* data() const& { return static_cast<T*>(elements_.get()); }
  T* data() const&& = delete;
  std::size_t size() const { return size_; }
  /// These three are for host memory only.
  T& operator[](std::size_t i) const { return data()[i]; }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }

 private:
  friend class Array;
  Borrow(std::shared_ptr<void> elements, std::size_t size)
      : elements_(std::move(elements)), size_(size) {}

  std::shared_ptr<void> elements_;
  std::size_t size_;
};

/// An n-dimensional array on one device, whole or split over ranks. It is a value: a copy is cheap,
/// and changing one never changes another, unless its memory is borrowed (`wrap`, `mutable_data`).
/// Methods are Local unless they say otherwise.
class SHARDWISE_API Array {
 public:
  /// No array. Only `has_value`, assignment and non-root arguments accept it.
  Array() = default;
  Array(const Array&) = default;
  Array(Array&&) noexcept = default;
  // `&` so that `x.slice(...) = y` does not compile.
  Array& operator=(const Array&) & = default;
  Array& operator=(Array&&) & noexcept = default;
  ~Array() = default;

  bool has_value() const { return impl_ != nullptr; }
  /// The global shape of a split array; `size` is global too.
  Shape shape() const;
  int ndim() const;
  DType dtype() const;
  Device device() const;
  std::int64_t size() const;

  Layout layout() const;
  /// Throws ArgumentError for a local array, which has none.
  Communicator communicator() const;
  /// No value unless the array is split. `{.split = x.split()}` makes another array like it.
  std::optional<Split> split() const;
  /// In the order of the grid's dimensions.
  std::vector<int> split_axes() const;
  /// No value unless the array is split. Throws ArgumentError if several axes are.
  std::optional<int> split_axis() const;
  /// How the split axis is cut. Throws ArgumentError unless exactly one axis is split.
  Partition partition() const;
  /// One part for an axis that is not split.
  Partition partition(int axis) const;
  Shape local_shape() const;
  /// The global index of this rank's first element.
  std::vector<std::int64_t> local_offset() const;
  /// This rank's shard, as a per-rank array. An unsplit array is returned as it is.
  [[nodiscard]] Array local() const;

  /// Matched, like `astype` and `copy`.
  [[nodiscard]] Array to(Device device) const;
  /// Casts as NumPy's `astype`. A float that is out of an integer's range gives its nearest value,
  /// and NaN gives 0.
  [[nodiscard]] Array astype(DType dtype) const;
  /// The same values in memory of their own, in C order, and never borrowed. It loads a streamed
  /// array, which is Collective.
  [[nodiscard]] Array copy() const;
  /// NumPy's basic indexing. Matched: the elements stay where they are. An index or a negative step
  /// on a split axis is Collective; every rank along that axis gets what the index picks.
  [[nodiscard]] Array slice(const Selection& selection) const;

  /// The only element of an unsplit array, cast to `T`.
  template <Element T>
  T item() const {
    T value{};
    read_item(&value, dtype_of<T>());
    return value;
  }
  /// This rank's elements in C order, cast to `T`. Like `data`, it throws ArgumentError inside
  /// `grad` if they depend on the parameters.
  template <Element T>
  std::vector<T> to_vector() const {
    if constexpr (std::same_as<T, bool>) {
      const std::vector<std::uint8_t> bytes = astype(bool_).to_vector<std::uint8_t>();
      return std::vector<bool>(bytes.begin(), bytes.end());
    } else {
      std::vector<T> values(local_size());
      read_elements(values.data(), dtype_of<T>());
      return values;
    }
  }
  /// This rank's elements in C order, in host memory (a copy, for a GPU array). Valid until the
  /// array is changed or destroyed. `T` must match the dtype.
  template <Element T>
  std::span<const T> data() const& {
    return {static_cast<const T*>(host_elements(dtype_of<T>())), local_size()};
  }
  template <Element T>
  std::span<const T> data() const&& = delete;
  /// Unshares first. `T` must match the dtype, and wrapped memory must be writable and in C order.
  template <Element T>
  [[nodiscard]] Borrow<T> mutable_data() & {
    return {borrow(dtype_of<T>()), local_size()};
  }

  /// `x[selection] = value`, which is broadcast and cast. Matched, unless `value` must move.
  void set(const Selection& selection, const Array& value) &;
  void set(const Selection& selection, Scalar value) &;
  /// `x[...] = value`: the shape, dtype and split stay.
  void assign(const Array& value) &;
  void assign(Scalar value) &;
  /// `assign(*this + value)`, and so on. As in NumPy, a result of a higher kind (a float into an
  /// integer array) is an ArgumentError.
  Array& operator+=(const Array& value) &;
  Array& operator+=(Scalar value) &;
  Array& operator-=(const Array& value) &;
  Array& operator-=(Scalar value) &;
  Array& operator*=(const Array& value) &;
  Array& operator*=(Scalar value) &;
  Array& operator/=(const Array& value) &;
  Array& operator/=(Scalar value) &;

 private:
  friend struct detail::ArrayAccess;
  struct Impl;

  std::size_t local_size() const;
  void read_item(void* to, DType as) const;
  void read_elements(void* to, DType as) const;
  const void* host_elements(DType as) const;
  std::shared_ptr<void> borrow(DType as);

  std::shared_ptr<Impl> impl_;
};

/// Local. Prints as NumPy does, shortened past 1000 elements. Of a split array it prints this
/// rank's shard and where that lies.
SHARDWISE_API std::ostream& operator<<(std::ostream& out, const Array& x);

/// Local. Runs deferred work now. On a GPU it queues the work; `Device::synchronize` waits for it.
SHARDWISE_API void evaluate(const std::vector<Array>& arrays);

}  // namespace shardwise
