// An exception in a form that can travel to another rank.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <shardwise/error.hpp>

namespace shardwise::comm {

struct Failure {
  enum class Class : char { base, argument, collective, device, file, memory, linalg };

  /// Of the exception being handled.
  static Failure current();
  static Failure decode(std::string_view bytes);
  std::string encode() const;
  [[noreturn]] void raise() const;

  Class type = Class::collective;
  std::string message;
  std::optional<int> rank;
  bool recoverable = true;
  Cause cause = {};
};

}  // namespace shardwise::comm
