#include "bindings/c/boundary.hpp"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>
#include <thread>

#include <shardwise/error.hpp>

#include "comm/mpi_check.hpp"

namespace shardwise::bindings {
namespace {

struct LastError {
  // Of fixed size, since running out of memory is one of the things to report.
  std::array<char, 4096> text{};
  int rank = -1;
  bool recoverable = true;
  /// Another rank has the same error, and is the one to print it.
  bool echo = false;
};

thread_local LastError last_error;
thread_local const char* current_function = "";
thread_local bool echoing = false;

shardwise_status status_of(const Error& error) {
  if (dynamic_cast<const ArgumentError*>(&error) != nullptr) return SHARDWISE_ERROR_ARGUMENT;
  if (dynamic_cast<const CollectiveError*>(&error) != nullptr) return SHARDWISE_ERROR_COLLECTIVE;
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return SHARDWISE_ERROR_DEVICE;
  if (dynamic_cast<const FileError*>(&error) != nullptr) return SHARDWISE_ERROR_FILE;
  if (dynamic_cast<const MemoryError*>(&error) != nullptr) return SHARDWISE_ERROR_MEMORY;
  return SHARDWISE_ERROR_OTHER;
}

void print_for_rank(const char* message, const char* more) {
  if (int rank = 0; comm::mpi_is_running() && MPI_Comm_rank(MPI_COMM_WORLD, &rank) == MPI_SUCCESS) {
    std::fprintf(stderr, "shardwise: rank %d: %s%s\n", rank, message, more);
  } else {
    std::fprintf(stderr, "shardwise: %s%s\n", message, more);
  }
}

}  // namespace

shardwise_status record_error() noexcept {
  last_error = {.echo = echoing};
  try {
    throw;
  } catch (const Error& error) {
    extend_last_error(error.what());
    last_error.rank = error.rank().value_or(-1);
    last_error.recoverable = error.recoverable();
    return status_of(error);
  } catch (const std::bad_alloc&) {
    extend_last_error(current_function);
    extend_last_error(": out of host memory");
    return SHARDWISE_ERROR_MEMORY;
  } catch (const std::exception& error) {
    extend_last_error(error.what());
  } catch (...) {
    extend_last_error("an exception that is not a std::exception was thrown");
  }
  return SHARDWISE_ERROR_OTHER;
}

void extend_last_error(const char* text) noexcept {
  const std::size_t used = std::strlen(last_error.text.data());
  std::snprintf(last_error.text.data() + used, last_error.text.size() - used, "%s", text);
}

void enter(const char* function) noexcept {
  current_function = function;
  echoing = false;
}

void refuse(const std::string& reason) {
  throw ArgumentError(fmt::format("{}: {}", current_function, reason));
}

void together(const Communicator& comm, const Work& work) {
  try {
    comm.collectively(work);
  } catch (const Error& error) {
    echoing = error.recoverable() && comm.rank() != 0;
    throw;
  }
}

void announce_failure() {
  try {
    throw;
  } catch (const std::exception& error) {
    print_for_rank(error.what(), "; the other ranks cannot be told, and may be waiting");
  }
}

void fail_without_communicator() {
  const std::exception_ptr failure = std::current_exception();
  const auto open = handles<shardwise_comm>().all();
  if (open.size() == 1) together(open.front()->comm, [&] { std::rethrow_exception(failure); });
  if (!open.empty()) announce_failure();
  std::rethrow_exception(failure);
}

}  // namespace shardwise::bindings

const char* shardwise_last_error() { return shardwise::bindings::last_error.text.data(); }

int shardwise_last_error_rank() { return shardwise::bindings::last_error.rank; }

int shardwise_last_error_recoverable() { return shardwise::bindings::last_error.recoverable; }

void shardwise_check(shardwise_status status) {
  namespace b = shardwise::bindings;
  if (status == SHARDWISE_OK) return;
  std::fflush(nullptr);
  // One voice is enough: the job will have ended by then, unless that rank lets the error pass.
  if (b::last_error.echo) std::this_thread::sleep_for(std::chrono::seconds(3));
  b::print_for_rank(shardwise_last_error(), "");
  if (shardwise::comm::mpi_is_running()) MPI_Abort(MPI_COMM_WORLD, 2);
  std::exit(2);
}
