#include "bindings/c/arguments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace shardwise::bindings {
namespace {

// Padding at the end of one release's struct would pass for a field of the next one's.
static_assert(sizeof(shardwise_init_options) == 32 && sizeof(shardwise_wrap_options) == 32 &&
              sizeof(shardwise_halo_options) == 16 && sizeof(shardwise_reduce_options) == 32 &&
              sizeof(shardwise_file_options) == 48 && sizeof(shardwise_write_options) == 56 &&
              sizeof(shardwise_read_options) == 16);
static_assert(static_cast<int>(bool_) + 1 == SHARDWISE_BOOL &&
              static_cast<int>(float16) + 1 == SHARDWISE_FLOAT16 &&
              static_cast<int>(complex128) + 1 == SHARDWISE_COMPLEX128);

std::size_t stated_size(const void* given, const char* role) {
  constexpr std::size_t most = 4096;
  std::size_t size = 0;
  std::memcpy(&size, given, sizeof size);
  if (size < sizeof size || size > most || size % sizeof size != 0) {
    refuse(fmt::format("`{}->size` is {}; set it to the sizeof the struct", role, size));
  }
  return size;
}

}  // namespace

void require_pointer(const void* pointer, const char* role) {
  if (pointer == nullptr) refuse(fmt::format("`{}` is null", role));
}

void read_sized(const void* given, void* known, std::size_t known_size) {
  const std::size_t size = stated_size(given, "options");
  const std::size_t shared = std::min(size, known_size);
  const auto* bytes = static_cast<const char*>(given);
  if (std::any_of(bytes + shared, bytes + size, [](char byte) { return byte != 0; })) {
    refuse("the options set a field that this release of Shardwise does not have");
  }
  std::memcpy(known, given, shared);
}

void write_sized(void* given, const char* role, const void* known, std::size_t known_size) {
  require_pointer(given, role);
  const std::size_t size = stated_size(given, role);
  std::memset(given, 0, size);
  std::memcpy(given, known, std::min(size, known_size));
  std::memcpy(given, &size, sizeof size);
}

std::vector<std::int64_t> list_of(int ndim, const std::int64_t* values, const char* role) {
  if (ndim < 0 || ndim > SHARDWISE_MAX_AXES) {
    refuse(fmt::format("`ndim` is {}, but must be 0 to {}", ndim, int{SHARDWISE_MAX_AXES}));
  }
  if (ndim > 0) require_pointer(values, role);
  return {values, values + ndim};
}

DType dtype_from_code(int code) {
  if (code < SHARDWISE_BOOL || code > SHARDWISE_COMPLEX128) {
    refuse(fmt::format("{} is not a dtype; pass one such as SHARDWISE_FLOAT64", code));
  }
  return static_cast<DType>(code - 1);
}

int code_of(DType dtype) { return static_cast<int>(dtype) + 1; }

std::optional<Platform> platform_from_code(int code) {
  if (code == SHARDWISE_DEVICE_DEFAULT) return std::nullopt;
  if (code == SHARDWISE_DEVICE_CPU) return Platform::cpu;
  if (code == SHARDWISE_DEVICE_GPU) return Platform::gpu;
  refuse(
      fmt::format("{} is not a device; pass SHARDWISE_DEVICE_CPU or SHARDWISE_DEVICE_GPU", code));
}

std::optional<Device> device_from_code(int code) {
  const std::optional<Platform> platform = platform_from_code(code);
  if (!platform) return std::nullopt;
  return platform == Platform::gpu ? Device::gpu() : Device::cpu();
}

}  // namespace shardwise::bindings
