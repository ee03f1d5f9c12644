#include "core/settings.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <initializer_list>
#include <string_view>
#include <utility>

#include <shardwise/error.hpp>

#include "core/text.hpp"

namespace shardwise::core {
namespace {

[[noreturn]] void refuse_setting(const char* name, std::string_view value,
                                 std::string_view expected) {
  throw ArgumentError(fmt::format("{} is {}, but must be {}", name, quote(value), expected));
}

template <class T>
std::optional<T> word_setting(const char* name,
                              std::initializer_list<std::pair<std::string_view, T>> words) {
  const auto text = environment(name);
  if (!text) return std::nullopt;
  std::string known;
  for (const auto& [word, value] : words) {
    if (word == *text) return value;
    known += fmt::format("{}{}", known.empty() ? "one of " : ", ", word);
  }
  refuse_setting(name, *text, known);
}

template <class T>
std::optional<T> positive_setting(const char* name, std::string_view expected) {
  const auto text = environment(name);
  if (!text) return std::nullopt;
  const std::optional<T> value = parse_number<T>(*text);
  if (!value || !std::isfinite(*value) || *value <= 0) refuse_setting(name, *text, expected);
  return value;
}

}  // namespace

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<DeviceChoice> device_setting() {
  return word_setting<DeviceChoice>(
      "SHARDWISE_DEVICE",
      {{"auto", DeviceChoice::automatic}, {"cpu", DeviceChoice::cpu}, {"gpu", DeviceChoice::gpu}});
}

std::optional<Transport> transport_setting() {
  return word_setting<Transport>("SHARDWISE_TRANSPORT", {{"auto", Transport::automatic},
                                                         {"nccl", Transport::nccl},
                                                         {"cuda-mpi", Transport::cuda_mpi},
                                                         {"staged", Transport::staged}});
}

std::optional<bool> reproducible_setting() {
  return word_setting<bool>("SHARDWISE_REPRODUCIBLE", {{"0", false}, {"1", true}});
}

std::optional<bool> collective_io_setting() {
  return word_setting<bool>("SHARDWISE_IO_COLLECTIVE", {{"0", false}, {"1", true}});
}

std::optional<bool> separate_jobs_setting() {
  return word_setting<bool>("SHARDWISE_SEPARATE_JOBS", {{"0", false}, {"1", true}});
}

std::optional<bool> cuda_aware_mpi_setting() {
  return word_setting<bool>("SHARDWISE_CUDA_AWARE_MPI", {{"0", false}, {"1", true}});
}

std::optional<double> timeout_setting() {
  return positive_setting<double>("SHARDWISE_TIMEOUT", "a number of seconds above 0");
}

std::optional<int> threads_setting() {
  return positive_setting<int>("SHARDWISE_THREADS", "a whole number above 0");
}

std::optional<std::int64_t> memory_setting() {
  constexpr const char* name = "SHARDWISE_MEMORY";
  const auto text = environment(name);
  if (!text) return std::nullopt;
  double bytes = 0;
  std::string_view unit = *text;
  unit.remove_prefix(std::from_chars(unit.begin(), unit.end(), bytes).ptr - unit.begin());
  const std::size_t power = std::string_view("kKmMgGtT").find(unit.empty() ? '?' : unit[0]);
  if (power != std::string_view::npos) {
    bytes = std::ldexp(bytes, 10 * static_cast<int>(power / 2 + 1));
    unit.remove_prefix(1);
  }
  if (!(bytes >= 0x1p20 && bytes < 0x1p62) || !(unit.empty() || unit == "B" || unit == "iB"))
    refuse_setting(name, *text, "at least 1 MiB, written in bytes or as in 512M or 4G");
  return static_cast<std::int64_t>(bytes);
}

}  // namespace shardwise::core
