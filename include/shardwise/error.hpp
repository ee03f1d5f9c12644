// The exceptions that Shardwise throws. communicator.hpp says which ranks see an error.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include <shardwise/export.hpp>

namespace shardwise {

/// What a program may want to know of an error, beyond its class.
struct Cause {
  /// The kinds of mistake that can be told apart.
  enum Kind : int {
    other,         ///< None of those below.
    index,         ///< An index is out of range, or a mask does not fit.
    axis,          ///< There is no such axis.
    dtype,         ///< The operation is not defined for the dtype.
    overflow,      ///< The dtype cannot hold an integer.
    missing_name,  ///< A file has no such dataset, group or attribute.
    system         ///< A system call has failed with `error_number`.
  };
  Kind kind = other;     ///< The kind of mistake.
  int error_number = 0;  ///< The value of `errno`, if the kind is `system`.
};

/// The base of everything Shardwise throws. The message names the operation and the cause.
class SHARDWISE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  /// Makes an error that names the rank at fault.
  Error(const std::string& message, std::optional<int> rank, bool recoverable = true,
        Cause cause = {})
      : std::runtime_error(message), rank_(rank), recoverable_(recoverable), cause_(cause) {}
  /// Makes an error with a cause, and with no rank at fault.
  Error(Cause cause, const std::string& message) : std::runtime_error(message), cause_(cause) {}

  /// The rank at fault, when there is one.
  std::optional<int> rank() const noexcept { return rank_; }
  /// Whether the communicator still works. If it does not, later collective calls throw at once.
  bool recoverable() const noexcept { return recoverable_; }
  /// The kind of mistake, where it is known.
  Cause cause() const noexcept { return cause_; }

 private:
  std::optional<int> rank_;
  bool recoverable_ = true;
  Cause cause_;
};

/// A wrong shape, axis, dtype, index or setting.
class SHARDWISE_API ArgumentError : public Error {
 public:
  using Error::Error;
};

/// A matrix is singular or not positive definite, or a method has not converged.
class SHARDWISE_API LinAlgError : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

/// Ranks disagree on a call, or one of them has left.
class SHARDWISE_API CollectiveError : public Error {
 public:
  using Error::Error;
};

/// A GPU, its driver or one of its libraries is missing or has failed.
class SHARDWISE_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// A file cannot be read or written.
class SHARDWISE_API FileError : public Error {
 public:
  using Error::Error;
};

/// An array does not fit in the memory of its device.
class SHARDWISE_API MemoryError : public Error {
 public:
  using Error::Error;
};

}  // namespace shardwise
