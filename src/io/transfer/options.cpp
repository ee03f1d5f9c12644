#include "io/transfer/options.hpp"

#include <fmt/format.h>

#include <sstream>

#include "core/settings.hpp"
#include "core/text.hpp"
#include "io/transfer/slab_sizes.hpp"

namespace shardwise::io {
namespace {

constexpr const char* hints_variable = "SHARDWISE_IO_HINTS";

std::string without_margins(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
}

/// "key=value,key=value". A hint that is there already stays.
void add_hints(const std::string& text, TransferOptions& options) {
  std::istringstream list(text);
  for (std::string item; std::getline(list, item, ',');) {
    if (without_margins(item).empty()) continue;
    const std::size_t sign = item.find('=');
    if (sign == std::string::npos || sign != item.rfind('=')) {
      throw ArgumentError(
          fmt::format("{} has {}, but takes KEY=VALUE pairs with commas between, such as "
                      "striping_factor=16,striping_unit=4194304",
                      hints_variable, core::quote(item)));
    }
    options.hints.emplace(without_margins(item.substr(0, sign)),
                          without_margins(item.substr(sign + 1)));
  }
}

/// A hint by which MPI divides.
std::optional<std::int64_t> count_hint(const TransferOptions& options, const char* key) {
  const auto hint = options.hints.find(key);
  if (hint == options.hints.end()) return std::nullopt;
  const std::string& text = hint->second;
  const std::optional<std::int64_t> count = core::parse_number<std::int64_t>(text);
  if (!count || *count < 1) {
    throw ArgumentError(fmt::format("the hint {} is {}, but must be a whole number above 0", key,
                                    core::quote(text)));
  }
  return count;
}

void check_options(comm::Call& call, const TransferOptions& options) {
  const std::size_t slab = options.slab_bytes.value_or(usual_slab_bytes);
  if (slab < 16 || slab > largest_slab_bytes) {
    throw ArgumentError(fmt::format("slab_bytes is {}; it must be from 16 to {} (512 MiB)", slab,
                                    largest_slab_bytes));
  }
  std::string hints;
  for (const auto& [key, value] : options.hints) {
    // MPI would end the job for these.
    const auto fits = [](const std::string& text, std::size_t limit) {
      return !text.empty() && text.size() < limit && text.find('\0') == std::string::npos;
    };
    if (!fits(key, MPI_MAX_INFO_KEY) || !fits(value, MPI_MAX_INFO_VAL)) {
      throw ArgumentError(
          fmt::format("the hint {} needs a key of 1 to {} characters and a value of 1 to {}",
                      core::quote(key), MPI_MAX_INFO_KEY - 1, MPI_MAX_INFO_VAL - 1));
    }
    hints += fmt::format("{}={};", key, value);
  }
  for (const char* key : {"striping_unit", "cb_nodes", "cb_buffer_size"}) count_hint(options, key);
  call.with("collective", options.collective).with("hints", std::string_view(hints));
  call.with("slab_bytes", options.slab_bytes.value_or(0)).with("background", options.background);
}

}  // namespace

TransferOptions settled_options(Steps& steps, TransferOptions given) {
  bool is_collective = false;
  std::string hints;
  steps.on_root([&] {
    is_collective = core::collective_io_setting().value_or(false);
    hints = core::environment(hints_variable).value_or("");
  });
  steps.group().broadcast(&is_collective, sizeof is_collective, 0);
  hints = steps.group().broadcast(hints, 0);
  steps.together([&] {
    given.collective |= is_collective;
    add_hints(hints, given);
    check_options(steps.call(), given);
  });
  return given;
}

bool chooses_striping(const TransferOptions& options) {
  return options.hints.contains("striping_factor") || options.hints.contains("striping_unit");
}

std::optional<std::int64_t> stripe_bytes(const TransferOptions& options) {
  return count_hint(options, "striping_unit");
}

}  // namespace shardwise::io
