#include "backend/blas/cblas_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <string_view>
#include <vector>

#include <shardwise/error.hpp>

#include "backend/backend.hpp"
#include "backend/blas/loader.hpp"
#include "backend/cpu/instruction_sets.hpp"
#include "backend/cpu/memory.hpp"
#include "backend/cpu/threads.hpp"
#include "core/settings.hpp"

namespace shardwise::backend::blas {
namespace {

template <class Function>
bool find_function(void* library, Function*& function, const std::string& name) {
  function = reinterpret_cast<Function*>(dlsym(library, name.c_str()));
  return function != nullptr;
}

std::string_view text_from(void* library, const char* function) {
  const char* (*text)() = nullptr;
  return find_function(library, text, function) ? text() : "";
}

/// Whether the rank's threads would take only a small part of the address space.
bool has_room_for_threads() {
  return cpu::has_address_space((4 * buffer_bytes + cpu::address_space_of_a_thread()) *
                                cpu_threads());
}

/// As it loads, OpenBLAS starts a thread for each core of the machine that the rank may use, unless
/// it is told otherwise. Any file may be OpenBLAS, libblas.so too. A rank that wants threads
/// shortens their spinning after a product, since our own threads then need the cores: spinning
/// halves the speed of the work that follows.
std::vector<std::string> thread_variables() {
  const bool has_room = has_room_for_threads();
  std::vector<std::string> variables = {
      fmt::format("OPENBLAS_NUM_THREADS={}", has_room ? cpu_threads() : 1)};
  // A build with OpenMP reads only this one, and maps a buffer for each thread.
  if (!has_room) variables.emplace_back("OMP_NUM_THREADS=1");
  if (cpu_threads() > 1 && !core::environment("OPENBLAS_THREAD_TIMEOUT")) {
    variables.emplace_back("OPENBLAS_THREAD_TIMEOUT=20");
  }
  return variables;
}

/// On a processor newer than itself, OpenBLAS falls back to SSE3 and a fifth of the speed.
void* open_with_fitting_kernels(const std::string& file) {
  std::vector<std::string> variables = thread_variables();
  void* library = open_with_variables(file, variables);
  const char* fitting = cpu::best_instruction_set().openblas_core;
  if (library == nullptr || fitting == nullptr || core::environment("OPENBLAS_CORETYPE") ||
      text_from(library, "openblas_get_corename") != "Prescott") {
    return library;
  }
  dlclose(library);
  variables.push_back(fmt::format("OPENBLAS_CORETYPE={}", fitting));
  return open_with_variables(file, variables);
}

template <class T>
bool find_routines(void* library, Routines<T>& routines, char letter) {
  const auto name = [&](const char* routine) { return fmt::format("cblas_{}{}", letter, routine); };
  return find_function(library, routines.gemm, name("gemm")) &&
         find_function(library, routines.gemv, name("gemv")) &&
         find_function(library, routines.syrk, name("syrk")) &&
         find_function(library, routines.dot,
                       name(std::is_floating_point_v<T> ? "dot" : "dotu_sub"));
}

void find_thread_setting(void* library, Cblas& found) {
  const auto has = [&](const char* get, const char* set) {
    return find_function(library, found.get_threads, get) &&
           find_function(library, found.set_threads, set);
  };
  if (has("flexiblas_get_num_threads", "flexiblas_set_num_threads") ||
      has("openblas_get_num_threads", "openblas_set_num_threads") ||
      has("MKL_Get_Max_Threads", "MKL_Set_Num_Threads")) {
    return;
  }
  // BLIS counts in 64 bits.
  static std::int64_t (*blis_get)() = nullptr;
  static void (*blis_set)(std::int64_t) = nullptr;
  if (find_function(library, blis_get, "bli_thread_get_num_threads") &&
      find_function(library, blis_set, "bli_thread_set_num_threads")) {
    found.get_threads = [] { return static_cast<int>(blis_get()); };
    found.set_threads = [](int count) { blis_set(count); };
  } else if (has("omp_get_max_threads", "omp_set_num_threads")) {
    found.setting_is_per_thread = true;
  } else {
    found.set_threads = nullptr;
  }
}

/// Gives the reason if the file is of no use.
std::string try_cblas(const std::string& file, Cblas& found) {
  void* library = open_with_fitting_kernels(file);
  if (library == nullptr) {
    const char* reason = dlerror();
    return reason != nullptr ? reason : file + " does not load";
  }
  if (!find_routines(library, found.s, 's') || !find_routines(library, found.d, 'd') ||
      !find_routines(library, found.c, 'c') || !find_routines(library, found.z, 'z')) {
    return file + " lacks the CBLAS interface";
  }
  const std::string_view config = text_from(library, "openblas_get_config");
  if (config.find("USE64BITINT") != std::string_view::npos) return file + " takes 64-bit integers";
  if (config.find("USE_TLS") == std::string_view::npos &&
      find_function(library, found.return_buffer, "blas_memory_free")) {
    find_function(library, found.take_buffer, "blas_memory_alloc");
  }
  find_thread_setting(library, found);
  found.path = file;
  found.library = library;
  return {};
}

Cblas open_cblas() {
  // Newer versions of OpenBLAS map a buffer as they load.
  constexpr std::size_t code_bytes = 64 << 20;
  cpu::require_address_space(code_bytes + buffer_bytes, "the BLAS");
  // A compute node may lack the link that the build found, which belongs to a development package.
  std::vector<std::string> files = {SHARDWISE_BLAS_FILE, "libmkl_rt.so.2", "libopenblas.so.0",
                                    "libflexiblas.so.3", "libblis.so.4",   "libcblas.so.3",
                                    "libblas.so.3"};
  if (const auto chosen = core::environment("SHARDWISE_BLAS")) files = {*chosen};
  std::string first_reason;
  for (const std::string& file : files) {
    Cblas found;
    const std::string reason = try_cblas(file, found);
    if (reason.empty()) return found;
    if (first_reason.empty()) first_reason = reason;
  }
  throw DeviceError(
      fmt::format("matmul: no CBLAS can be used: {}; install one (Debian and Ubuntu: "
                  "libopenblas-dev), or set SHARDWISE_BLAS to its file",
                  first_reason));
}

}  // namespace

const std::size_t buffer_bytes = std::size_t{SHARDWISE_BLAS_BUFFER_MIB + 1} << 20;

const Cblas& cblas() {
  static const Cblas library = open_cblas();
  return library;
}

}  // namespace shardwise::backend::blas
