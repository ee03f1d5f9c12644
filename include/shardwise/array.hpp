// The array: its layouts, its elements, and when its work is done.
//
// **Deferred work.** Elementwise operations are recorded, and run as one pass when a reduction, a
// file, a collective call, an accessor or `evaluate` needs the values. This never changes a value,
// and the pass never communicates: what must travel does so in the call that needs it.
//
// - An array takes its memory when it is computed, so that is where a MemoryError appears. A large
//   one takes over the memory of an input that nothing else uses, as in `x = (x - m) / s`.
// - A pending array holds at most 96 operations and operands, and keeps at most eight large arrays
//   alive. Past that, its inputs are computed.
// - A reduction does not store the chain under it. A chain is stored when a second pass needs it.
//   So a deferred array of any size may be sliced or reduced.
// - A stencil of shifted slices is the exception. A reduction first stores it, or the part of it
//   that the program still holds, such as `q` in `sum(p * q)`.
//
// **Memory on the CPU.** Freed memory is kept for reuse, on huge pages, but never so much that it
// raises the process's peak by more than 3% or 8 MiB. `RuntimeOptions::pool_limit` or
// `SHARDWISE_POOL_LIMIT` sets a cap, and `Device::release_unused_memory` gives it all back.
// Shardwise throws a MemoryError, which names the limit, before the system would kill or stall the
// process:
//
// - Linux promises memory that it does not have. So before each new 32 MiB, Shardwise checks the
//   node's free memory and swap, and the limits of the job's control group and of those above it.
//   It reads versions 1 and 2 of those, and `memory.high` too.
// - It checks the address space (`ulimit -v`, `ulimit -d` and strict overcommit) before each new
//   2 MiB, and before the BLAS or FFTW needs room. Arrays leave 16 MiB to MPI and HDF5, and fewer
//   threads start where room is short.
// - A size that no memory could hold, such as that of `pad(x, 1'000'000'000'000)`, is refused
//   before any work is done.
//
// **Threads.** Any number of threads may read and compute with the same array, but their passes
// take turns. Change an array, or communicate, from one thread at a time.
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

/// How an array relates to the other ranks' arrays. Combining a per-rank array with a split one is
/// an error, even at one rank; use `Communicator::join` or `Communicator::all_reduce` first.
///
/// Beside a split operand, a local array stands for one value that is common to all ranks. If the
/// ranks' values differ, the next collective call on the split array's communicator throws
/// CollectiveError on every rank, and names the operation. It throws once, so a program that
/// catches the error must compute the results again before it saves them. The check sends no
/// message of its own. It is kept cheap, and so has these limits:
///
/// - An array of up to 64 KiB is compared whole. Of a larger one, a grid of up to 256 elements is
///   compared.
/// - An array on a GPU must be waited for. So it is compared in the first four uses of each
///   operation, shape and dtype, and then in the 8th, the 16th and so on.
/// - A replay under `jit` compares arguments and captured borrowed memory on the host, where they
///   are operands themselves. The trace has compared the rest.
/// - Ranks that took different branches compare the operations, shapes and dtypes that they used
///   equally often.
/// - Ranks that differ in processor or thread count may round differently, so they compare only
///   integers, bools and borrowed memory.
/// - A C++ number, as in `x * dt`, is not compared.
///
/// A file holds one copy of a local array. So `save`, `write`, `append`, `write_region` and
/// `write_tree` compare a hash of all its elements, and refuse it before anything changes. Use
/// `join` or `write_block` for the ranks' own blocks. If only one rank has the array, name it, as
/// in `{.root = 0}`; the others may then pass `Array()`.
enum class Layout : int {
  local,  ///< It is not tied to other ranks.
  /// It is known to differ by rank, because it comes from `local`, `recv`, `scan` or `shift`, or is
  /// computed from their results.
  per_rank,
  split  ///< It is one global array, cut along one axis or several into shards of any sizes.
};

/// Write access to this rank's elements, in C order. It keeps them alive; while it lives, the array
/// is borrowed: its copies and slices alias it, and operations read it before they return.
template <Element T>
class Borrow {
 public:
  Borrow(Borrow&&) noexcept = default;
  ~Borrow() = default;

  /// The elements lie on the array's device. On a GPU, queue your own work on
  /// `device().stream()`.
  T* data() const& { return static_cast<T*>(elements_.get()); }
  T* data() const&& = delete;
  /// The number of elements.
  std::size_t size() const { return size_; }
  /// Indexing and iteration work only on host memory.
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

  /// False for `Array()`.
  bool has_value() const { return impl_ != nullptr; }
  /// The shape. For a split array it is that of the whole.
  Shape shape() const;
  /// The number of axes.
  int ndim() const;
  /// The type of the elements.
  DType dtype() const;
  /// The device on which this rank's elements lie.
  Device device() const;
  /// The number of elements. For a split array it is that of the whole.
  std::int64_t size() const;

  /// Whether the array is local, per-rank or split.
  Layout layout() const;
  /// The ranks that share the array. Throws ArgumentError for a local array, which has none.
  Communicator communicator() const;
  /// How the array is split, if it is. The option `{.split = x.split()}` makes another array like
  /// it.
  std::optional<Split> split() const;
  /// The axes that are split, in the order of the grid's dimensions.
  std::vector<int> split_axes() const;
  /// The axis that is split, if there is one. Throws ArgumentError if there are several.
  std::optional<int> split_axis() const;
  /// How the split axis is cut. Throws ArgumentError unless exactly one axis is split.
  Partition partition() const;
  /// How that axis is cut. An axis that is not split has one part.
  Partition partition(int axis) const;
  /// The shape of this rank's shard.
  Shape local_shape() const;
  /// The global index of this rank's first element.
  std::vector<std::int64_t> local_offset() const;
  /// This rank's shard, as a per-rank array. An unsplit array is returned as it is.
  [[nodiscard]] Array local() const;

  /// Matched. The array on another device, split in the same way.
  [[nodiscard]] Array to(Device device) const;
  /// Matched. Casts as NumPy's `astype` does. A float that is out of an integer's range gives the
  /// nearest value, and NaN gives 0.
  [[nodiscard]] Array astype(DType dtype) const;
  /// Matched. The same values in memory of their own, in C order, and never borrowed. It loads a
  /// streamed array, which is Collective.
  [[nodiscard]] Array copy() const;
  /// Matched. NumPy's basic indexing: `x.slice({Range{2, {}}, 0})` is `x[2:, 0]`. The elements stay
  /// on their ranks, so shards may turn uneven or empty.
  ///
  /// Two cases on a split axis are Collective. With an index, every rank along that axis gets what
  /// the index picks. With a negative step, each rank keeps its count, and the elements whose owner
  /// changes are sent.
  [[nodiscard]] Array slice(const Selection& selection) const;

  /// The only element of an unsplit array, cast to `T`. A split array is refused.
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
  /// This rank's elements in C order, in host memory. They are a copy if the array is on a GPU or
  /// is not in C order. They stay valid until the array is changed or destroyed. `T` must match the
  /// dtype.
  template <Element T>
  std::span<const T> data() const& {
    return {static_cast<const T*>(host_elements(dtype_of<T>())), local_size()};
  }
  template <Element T>
  std::span<const T> data() const&& = delete;
  /// Gives write access to this rank's elements, on the array's device. The array first gets memory
  /// of its own if it shares any. `T` must match the dtype, and wrapped memory must be writable and
  /// in C order.
  template <Element T>
  [[nodiscard]] Borrow<T> mutable_data() & {
    return {borrow(dtype_of<T>()), local_size()};
  }

  /// NumPy's `x[selection] = value`, where the value is broadcast and cast. It is Matched, unless
  /// `value` must move as an elementwise operand would. An array that is not split takes no split
  /// value; `all_gather` that first.
  ///
  /// Like `assign` and `+=`, it works in place if nothing else shares the memory, as a slice that
  /// is still alive does. Otherwise the result goes to new memory, and what it replaces is not
  /// copied. Setting a small part waits until the array is next used, so
  /// `x.set({0}, 2 * x.slice({1}))` is in place too. Inside `grad` or `jit`, these calls refuse
  /// borrowed memory.
  void set(const Selection& selection, const Array& value) &;
  void set(const Selection& selection, Scalar value) &;
  /// NumPy's `x[...] = value`. The shape, the dtype and the split stay as they are.
  void assign(const Array& value) &;
  void assign(Scalar value) &;
  /// These are `assign(*this + value)` and so on. As in NumPy, a result of a higher kind, such as a
  /// float for an integer array, is an ArgumentError.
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

/// Local. Runs deferred work now. Large arrays of one shape are computed in one pass if they read
/// the same array. On a GPU it queues the work, and `Device::synchronize` waits for it.
SHARDWISE_API void evaluate(const std::vector<Array>& arrays);

}  // namespace shardwise
