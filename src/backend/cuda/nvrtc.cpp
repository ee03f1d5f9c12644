#include "backend/cuda/nvrtc.hpp"

#include <fmt/format.h>
#include <nvrtc.h>

#include <algorithm>
#include <filesystem>
#include <shardwise/error.hpp>

#include "backend/cuda/driver.hpp"
#include "backend/cuda/shared_library.hpp"
#include "backend/gpu_counts.hpp"
#include "core/profile.hpp"

#define SHARDWISE_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion)                    \
  X(nvrtcGetNumSupportedArchs)       \
  X(nvrtcGetSupportedArchs)          \
  X(nvrtcGetErrorString)             \
  X(nvrtcCreateProgram)              \
  X(nvrtcDestroyProgram)             \
  X(nvrtcCompileProgram)             \
  X(nvrtcGetProgramLogSize)          \
  X(nvrtcGetProgramLog)              \
  X(nvrtcGetPTXSize)                 \
  X(nvrtcGetPTX)                     \
  X(nvrtcGetCUBINSize)               \
  X(nvrtcGetCUBIN)

namespace shardwise::backend::cuda {
namespace {

struct Nvrtc {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name
#define SHARDWISE_DECLARE(function) decltype(&::function) function = nullptr;
  SHARDWISE_NVRTC_FUNCTIONS(SHARDWISE_DECLARE)
#undef SHARDWISE_DECLARE
  NvrtcFacts facts;
};

// A driver loads code from its own major version and older ones, so it decides before the build.
std::vector<std::string> nvrtc_names() {
  const int driver_version = driver_state().version.value_or(CUDA_VERSION);
  const int preferred = std::min(driver_version, CUDA_VERSION) / 1000;
  std::vector<std::string> names = {fmt::format("libnvrtc.so.{}", std::max(preferred, 12))};
  for (const char* name : {"libnvrtc.so.12", "libnvrtc.so.13"}) {
    if (name != names.front()) names.emplace_back(name);
  }
  return names;
}

Nvrtc load_nvrtc(const std::vector<std::string>& names) {
  Nvrtc loaded;
  SharedLibrary library(names);
#define SHARDWISE_BIND(function) library.bind(loaded.function, SHARDWISE_EXPORTED_NAME(function));
  SHARDWISE_NVRTC_FUNCTIONS(SHARDWISE_BIND)
#undef SHARDWISE_BIND
  NvrtcFacts& facts = loaded.facts;
  facts.path = library.path();
  if (!library.usable()) {
    facts.failure = fmt::format(
        "NVRTC does not load ({}); install the CUDA toolkit, or set CUDA_HOME to its folder",
        library.failure());
    return loaded;
  }
  int major = 0;
  int minor = 0;
  int count = 0;
  loaded.nvrtcVersion(&major, &minor);
  facts.version = major * 1000 + minor * 10;
  loaded.nvrtcGetNumSupportedArchs(&count);
  facts.capabilities.resize(count);
  loaded.nvrtcGetSupportedArchs(facts.capabilities.data());
  // NVRTC opens this by its bare name, which fails where the toolkit is off the loader's path.
  const SharedLibrary builtins({std::filesystem::path(facts.path).parent_path() /
                                fmt::format("libnvrtc-builtins.so.{}.{}", major, minor)});
  return loaded;
}

// The loader finds a machine's newest toolkit whatever else the user has named, and that one may be
// too new for the driver or have dropped the GPU.
Nvrtc choose_nvrtc() {
  const std::vector<std::string> names = nvrtc_names();
  Nvrtc first = load_nvrtc(names);
  if (why_unfit(first.facts).empty()) return first;
  for (const std::string& name : names) {
    Nvrtc other = load_nvrtc({name});
    if (why_unfit(other.facts).empty()) return other;
  }
  return first;
}

const Nvrtc& nvrtc() {
  static const Nvrtc* const loaded = new Nvrtc(choose_nvrtc());
  return *loaded;
}

void check_nvrtc(nvrtcResult status) {
  if (status == NVRTC_SUCCESS) return;
  throw DeviceError(fmt::format("compiling a kernel: {} from {}",
                                nvrtc().nvrtcGetErrorString(status), nvrtc().facts.path));
}

class Compilation {
 public:
  explicit Compilation(const Source& source) {
    check_nvrtc(nvrtc().nvrtcCreateProgram(&program_, source.text.c_str(), source.file_name.c_str(),
                                           0, nullptr, nullptr));
  }
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() { nvrtc().nvrtcDestroyProgram(&program_); }

  nvrtcResult run(const std::vector<std::string>& options) {
    std::vector<const char*> words;
    words.reserve(options.size());
    for (const std::string& option : options) words.push_back(option.c_str());
    return nvrtc().nvrtcCompileProgram(program_, static_cast<int>(words.size()), words.data());
  }

  std::string log() const {
    return text(read(nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog));
  }
  std::string ptx() const { return text(read(nvrtc().nvrtcGetPTXSize, nvrtc().nvrtcGetPTX)); }
  std::string cubin() const { return read(nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN); }

 private:
  std::string read(nvrtcResult (*size_of)(nvrtcProgram, std::size_t*),
                   nvrtcResult (*contents_of)(nvrtcProgram, char*)) const {
    std::size_t size = 0;
    check_nvrtc(size_of(program_, &size));
    std::string contents(size, '\0');
    if (size > 0) check_nvrtc(contents_of(program_, contents.data()));
    return contents;
  }

  static std::string text(std::string terminated) {
    while (!terminated.empty() && (terminated.back() == '\0' || terminated.back() == '\n')) {
      terminated.pop_back();
    }
    return terminated;
  }

  nvrtcProgram program_ = nullptr;
};

}  // namespace

const NvrtcFacts& nvrtc_facts() { return nvrtc().facts; }

std::string why_unfit(const NvrtcFacts& facts) {
  if (!facts.version) return facts.failure;
  const DriverState& state = driver_state();
  if (state.gpus == 0) return {};
  const int supported = state.version.value_or(0);
  if (*facts.version / 1000 > supported / 1000) {
    return fmt::format(
        "NVRTC {} is too new for the driver, which supports CUDA {} at most; load a CUDA {} "
        "toolkit or update the driver",
        version_text(*facts.version), version_text(supported), supported / 1000);
  }
  for (int ordinal = 0; ordinal < state.gpus; ++ordinal) {
    if (target_for(capability_of(ordinal), facts.capabilities)) return {};
  }
  return fmt::format("NVRTC {} no longer supports compute capability {}.{}; load a CUDA 12 toolkit",
                     version_text(*facts.version), capability_of(0) / 10, capability_of(0) % 10);
}

std::vector<std::string> fitting_files(const char* library, int behind) {
  constexpr int oldest_gpu_of_cuda_13 = 75;
  const DriverState& state = driver_state();
  bool has_new_gpu = false;
  for (int ordinal = 0; ordinal < state.gpus; ++ordinal) {
    has_new_gpu = has_new_gpu || capability_of(ordinal) >= oldest_gpu_of_cuda_13;
  }
  const auto file = [&](int release) {
    return fmt::format("lib{}.so.{}", library, release - behind);
  };
  if (state.version < 13000 || !has_new_gpu) return {file(12)};
  if (nvrtc_facts().version < 13000) return {file(12), file(13)};
  return {file(13), file(12)};
}

std::optional<std::string> target_for(int capability, std::span<const int> known) {
  const auto newer = std::upper_bound(known.begin(), known.end(), capability);
  if (newer == known.begin()) return std::nullopt;
  const int nearest = *(newer - 1);
  return fmt::format("{}_{}", nearest == capability ? "sm" : "compute", nearest);
}

Binary compile(const Source& source, int capability, KeepPtx keep_ptx) {
  const NvrtcFacts& facts = nvrtc_facts();
  if (!facts.version) throw DeviceError("compiling a kernel: " + facts.failure);
  const std::optional<std::string> target = target_for(capability, facts.capabilities);
  if (!target) {
    throw DeviceError(fmt::format(
        "compiling a kernel: NVRTC {} no longer supports compute capability {}.{}; use CUDA 12",
        version_text(*facts.version), capability / 10, capability % 10));
  }
  std::vector<std::string> options = source.options;
  const auto names_target = [](const std::string& option) {
    return option.starts_with("-arch") || option.starts_with("--gpu-architecture");
  };
  if (std::none_of(options.begin(), options.end(), names_target)) {
    options.push_back("--gpu-architecture=" + *target);
  }

  ++gpu_counts().compilations;
  profile::count_compilation();
  Compilation compilation(source);
  const nvrtcResult status = compilation.run(options);
  Binary binary;
  binary.log = compilation.log();
  if (status == NVRTC_ERROR_COMPILATION || status == NVRTC_ERROR_INVALID_OPTION) {
    throw ArgumentError(fmt::format("{} does not compile:\n{}", source.file_name, binary.log));
  }
  check_nvrtc(status);
  binary.image = compilation.cubin();
  if (binary.image.empty()) binary.image = compilation.ptx();
  if (keep_ptx == KeepPtx::yes) binary.ptx = compilation.ptx();
  return binary;
}

std::vector<std::string> toolkit_include_options() {
  namespace fs = std::filesystem;
  std::error_code ignored;
  // The headers beside the library that was loaded are the ones that match it.
  std::vector<fs::path> roots = {
      fs::weakly_canonical(nvrtc_facts().path, ignored).parent_path().parent_path()};
  for (const std::string& root : toolkit_roots()) roots.emplace_back(root);
  roots.emplace_back("/usr");
  for (const fs::path& root : roots) {
    if (!fs::exists(root / "include/cuda_fp16.h", ignored)) continue;
    std::vector<std::string> options = {"--include-path=" + (root / "include").string()};
    if (fs::exists(root / "include/cccl", ignored)) {
      options.push_back("--include-path=" + (root / "include/cccl").string());
    }
    return options;
  }
  return {};
}

}  // namespace shardwise::backend::cuda

#undef SHARDWISE_NVRTC_FUNCTIONS
