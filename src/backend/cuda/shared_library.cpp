#include "backend/cuda/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include "core/settings.hpp"

namespace shardwise::backend::cuda {

std::vector<std::string> toolkit_roots() {
  std::vector<std::string> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const auto root = core::environment(variable)) roots.push_back(*root);
  }
  roots.emplace_back(SHARDWISE_CUDA_ROOT);
  roots.emplace_back("/usr/local/cuda");
  return roots;
}

SharedLibrary::SharedLibrary(const std::vector<std::string>& names) {
  std::vector<std::string> candidates = names;
  for (const std::string& root : toolkit_roots()) {
    for (const std::string& name : names) {
      candidates.push_back(fmt::format("{}/lib64/{}", root, name));
      candidates.push_back(fmt::format("{}/lib/{}", root, name));
    }
  }
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      link_map* loaded = nullptr;
      path_ = dlinfo(handle_, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name : candidate;
      failure_.clear();
      return;
    }
    const char* reason = dlerror();
    if (failure_.empty()) failure_ = reason != nullptr ? reason : candidate + " does not load";
  }
}

void* SharedLibrary::require(const char* name) {
  void* symbol = handle_ != nullptr ? dlsym(handle_, name) : nullptr;
  if (symbol == nullptr && usable())
    failure_ = fmt::format("{} is too old: it lacks {}", path_, name);
  return symbol;
}

}  // namespace shardwise::backend::cuda
