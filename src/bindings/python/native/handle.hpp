// The part of a Python array that lives in C++.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

#include <shardwise/array.hpp>

#include "locks.hpp"

namespace shardwise::python {

/// Every name for a Python array sees its changes, so it is one cell that holds a C++ value.
/// All calls need the interpreter's lock.
class Handle {
 public:
  explicit Handle(Array value);
  ~Handle();

  /// Of a view, zeros with its shape, dtype, device and split.
  Array value() const;
  /// It differs after each change, from that of any other array that has been changed.
  std::uint64_t version() const { return version_; }
  /// Whether `jit` is tracing a function that has captured it.
  bool is_captured() const;

  /// Runs `work` on the arrays themselves, without the interpreter's lock. Other threads wait to
  /// read them. Without `changes_values`, their versions stay.
  static void change(const std::vector<Handle*>& handles, const std::function<void()>& work,
                     bool changes_values = true);
  /// Only for that `work`.
  Array& changing() { return value_; }

  /// How to read and write a view. Null for an array that holds its own values.
  const nb::object& view() const { return view_; }
  /// Replaces both at one stroke.
  void become(Array value, nb::object view);

 private:
  Array value_;
  nb::object view_;
  std::uint64_t version_ = 0;
  std::uint64_t trace_;  // In which it was made.
  int writers_ = 0;
  mutable std::recursive_mutex mutex_;
};

/// Lives while this thread runs a function that `jit` traces, or within that one that it does not.
class TraceScope {
 public:
  explicit TraceScope(bool is_traced);
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope();

 private:
  std::uint64_t outer_;
};

/// The subclass of Handle that users see.
void set_array_class(nb::handle type);
/// None for an Array without a value.
nb::object to_python(Array x);
/// Null unless `object` is an array that holds its own values.
Handle* plain_handle(nb::handle object);

}  // namespace shardwise::python
