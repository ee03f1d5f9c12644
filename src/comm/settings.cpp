#include "comm/settings.hpp"

#include <fmt/format.h>

#include <climits>

#include <shardwise/error.hpp>
#include <shardwise/runtime.hpp>

#include "core/settings.hpp"
#include "core/text.hpp"

namespace shardwise::comm {
namespace {

template <class T>
T bounded_variable(const char* name, T fallback, T least, T most, const char* unit) {
  const auto text = core::environment(name);
  if (!text) return fallback;
  const std::optional<T> value = core::parse_number<T>(*text);
  if (value && *value >= least && *value <= most) return *value;
  throw ArgumentError(fmt::format("{} is {}, but must be a number of {} from {} to {}", name,
                                  core::quote(*text), unit, least, most));
}

template <class T>
void require_option(bool holds, const char* name, T value, const char* expected) {
  if (holds) return;
  throw ArgumentError(
      fmt::format("Runtime: the option {} is {}, but must be {}", name, value, expected));
}

}  // namespace

Settings resolve_settings(const RuntimeOptions& options) {
  Settings s;
  s.device = options.device ? *options.device : core::device_setting().value_or(s.device);
  s.transport =
      options.transport ? *options.transport : core::transport_setting().value_or(s.transport);
  s.reproducible =
      options.reproducible ? *options.reproducible : core::reproducible_setting().value_or(false);
  s.timeout = options.timeout ? options.timeout : core::timeout_setting();
  s.threads = options.threads ? options.threads : core::threads_setting();
  s.gpu = options.gpu;
  s.profile = profile_setting();
  s.cuda_aware_mpi = core::cuda_aware_mpi_setting().value_or(false);
  s.pool_limit = options.pool_limit;
  if (constexpr const char* name = "SHARDWISE_POOL_LIMIT";
      !s.pool_limit && core::environment(name)) {
    s.pool_limit = bounded_variable<std::size_t>(name, 0, 0, std::size_t{1} << 50U, "bytes");
  }
  s.patience = bounded_variable("SHARDWISE_WARN_AFTER", s.patience, 0.1, 1e9, "seconds");
  s.max_message =
      bounded_variable<std::size_t>("SHARDWISE_MAX_MESSAGE", s.max_message, 16, INT_MAX, "bytes");
  s.scratch = bounded_variable("SHARDWISE_SCRATCH", s.scratch, std::size_t{1024},
                               std::size_t{1} << 40U, "bytes");

  require_option(s.device >= DeviceChoice::automatic && s.device <= DeviceChoice::gpu, "device",
                 static_cast<int>(s.device), "a DeviceChoice");
  require_option(s.transport >= Transport::automatic && s.transport <= Transport::staged,
                 "transport", static_cast<int>(s.transport), "a Transport");
  if (s.timeout) require_option(*s.timeout > 0, "timeout", *s.timeout, "above 0 seconds");
  if (s.threads) require_option(*s.threads > 0, "threads", *s.threads, "1 or more");
  if (s.gpu) require_option(*s.gpu >= 0, "gpu", *s.gpu, "0 or more");
  return s;
}

Settings& settings() {
  static Settings in_force;
  return in_force;
}

}  // namespace shardwise::comm
