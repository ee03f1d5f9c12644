#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <shardwise/settings.hpp>

// The environment's settings. Each is read by itself, so that an option that is set wins even over
// a variable that is wrong. An unset or empty variable gives no value; an unknown value is an
// ArgumentError.

namespace shardwise::core {

std::optional<std::string> environment(const char* name);

/// Nothing unless the whole text is one number that T can hold.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

std::optional<DeviceChoice> device_setting();
std::optional<Transport> transport_setting();
std::optional<bool> reproducible_setting();
std::optional<bool> collective_io_setting();
std::optional<bool> separate_jobs_setting();
std::optional<bool> cuda_aware_mpi_setting();
/// Seconds, above zero.
std::optional<double> timeout_setting();
std::optional<int> threads_setting();
/// Bytes, which may be given as "512M" or "1.5G".
std::optional<std::int64_t> memory_setting();

}  // namespace shardwise::core
