// NVIDIA's libraries are opened on first use, so that one binary also starts where they are absent.
#pragma once

#include <string>
#include <vector>

/// The name of a function as its library exports it: cuda.h renames many of them by macro.
#define SHARDWISE_EXPORTED_NAME(function) SHARDWISE_SPELLING(function)
#define SHARDWISE_SPELLING(function) #function

namespace shardwise::backend::cuda {

/// Never closed: these libraries run threads and exit handlers of their own.
class SharedLibrary {
 public:
  /// Opens the first of `names` that loads: from the loader's path, else from the toolkit that
  /// CUDA_HOME or CUDA_PATH names, the toolkit of this build, or /usr/local/cuda.
  explicit SharedLibrary(const std::vector<std::string>& names);

  /// Whether the library opened and had every function asked of `bind`.
  bool usable() const { return failure_.empty(); }
  /// The loader's words for the first thing that went wrong.
  const std::string& failure() const { return failure_; }
  /// The file that was opened; empty if none was.
  const std::string& path() const { return path_; }

  /// Sets `function`, or makes the library unusable.
  template <class Function>
  void bind(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(require(name));
  }

 private:
  void* require(const char* name);

  void* handle_ = nullptr;
  std::string path_;
  std::string failure_;
};

/// The folders in which a CUDA toolkit may be installed, likeliest first.
std::vector<std::string> toolkit_roots();

}  // namespace shardwise::backend::cuda
