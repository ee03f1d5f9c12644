#include "bindings/c/handles.hpp"

#include <fmt/format.h>

#include <atomic>

#include "bindings/c/boundary.hpp"

namespace shardwise::bindings {

std::uintptr_t next_handle() {
  // Far from the small numbers and the addresses that an unset variable is likely to hold.
  static std::atomic<std::uintptr_t> next = UINTPTR_MAX / 3 - 5;
  return next += 8;
}

void refuse_handle(const void* handle, const char* role) {
  refuse(fmt::format("the handle `{}` {}", role,
                     handle == nullptr ? "is null" : "has been freed, or was never set"));
}

}  // namespace shardwise::bindings
