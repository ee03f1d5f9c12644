// The objects behind the C interface's handles.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include <shardwise/shardwise.h>
#include <shardwise/array.hpp>
#include <shardwise/communicator.hpp>
#include <shardwise/file.hpp>

namespace shardwise::bindings {

struct CommObject {
  Communicator comm;
  bool is_world = false;
  std::optional<Grid> grid = {};  // Made by the first call that needs it.
};

struct FileObject {
  Communicator comm;
  File file;
  bool allow_external;
  std::optional<bool> unpack;
  bool column_major;
  std::optional<int> join_axis;
  std::optional<bool> is_matlab = {};  // Found at the first read that needs to know.
  std::string text = {};               // What shardwise_get_text lent out last.
};

struct HaloObject {
  std::vector<std::shared_ptr<Array>> fields;
  HaloExchange exchange;
};

struct StopObject {
  Communicator comm;
  std::unique_ptr<StopSignal> signal;
};

/// A handle is a number that is never used again, not an address. So one that was freed, or never
/// set, or is of another kind can be refused.
std::uintptr_t next_handle();
[[noreturn]] void refuse_handle(const void* handle, const char* role);

template <class Handle, class Object>
class Registry {
 public:
  Handle add(Object object) {
    const auto handle = reinterpret_cast<Handle>(next_handle());
    auto shared = std::make_shared<Object>(std::move(object));
    const std::lock_guard lock(mutex_);
    objects_.emplace(handle, std::move(shared));
    return handle;
  }

  std::shared_ptr<Object> find(Handle handle, const char* role) {
    const std::lock_guard lock(mutex_);
    const auto found = objects_.find(handle);
    if (found == objects_.end()) refuse_handle(handle, role);
    return found->second;
  }

  void remove(Handle handle, const char* role) {
    const std::shared_ptr<Object> last = find(handle, role);  // Destroyed outside the lock.
    const std::lock_guard lock(mutex_);
    objects_.erase(handle);
  }

  std::vector<std::shared_ptr<Object>> all() {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<Object>> objects;
    objects.reserve(objects_.size());
    for (const auto& entry : objects_) objects.push_back(entry.second);
    return objects;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    objects_.clear();
  }

 private:
  std::mutex mutex_;
  std::unordered_map<Handle, std::shared_ptr<Object>> objects_;
};

template <class Handle>
struct Behind;
template <>
struct Behind<shardwise_comm> : std::type_identity<CommObject> {};
template <>
struct Behind<shardwise_array> : std::type_identity<Array> {};
template <>
struct Behind<shardwise_file> : std::type_identity<FileObject> {};
template <>
struct Behind<shardwise_stop> : std::type_identity<StopObject> {};
template <>
struct Behind<shardwise_halo> : std::type_identity<HaloObject> {};

/// Never destroyed: at exit, MPI and the GPU's driver may have ended already.
template <class Handle>
auto& handles() {
  static auto* const registry = new Registry<Handle, typename Behind<Handle>::type>;
  return *registry;
}

/// Throws ArgumentError, which calls the argument `role`.
template <class Handle>
auto object_of(Handle handle, const char* role) {
  return handles<Handle>().find(handle, role);
}

}  // namespace shardwise::bindings
