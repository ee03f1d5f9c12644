#include <shardwise/fortran_support.h>

#include <cstring>

#include <shardwise/error.hpp>

#include "bindings/c/boundary.hpp"
#include "comm/mpi_check.hpp"

namespace shardwise::bindings {
namespace {

// Without MPI a handle cannot be converted, and is taken for none.
MPI_Comm ranks_from_fortran(int handle) {
  return comm::mpi_is_running() ? MPI_Comm_f2c(static_cast<MPI_Fint>(handle)) : MPI_COMM_NULL;
}

}  // namespace
}  // namespace shardwise::bindings

using namespace shardwise;
using namespace shardwise::bindings;

shardwise_status shardwise_fortran_init(const int* ranks, const shardwise_init_options* options,
                                        shardwise_comm* world) {
  if (ranks == nullptr) return shardwise_init(MPI_COMM_WORLD, options, world);
  if (comm::mpi_is_running()) return shardwise_init(ranks_from_fortran(*ranks), options, world);
  return guarded("sw_init", [] { refuse("MPI is not running; start it, or leave out `ranks`"); });
}

shardwise_status shardwise_fortran_comm_create(int ranks, shardwise_comm* comm) {
  return shardwise_comm_create(ranks_from_fortran(ranks), comm);
}

shardwise_status shardwise_fortran_refuse(int is_collective, shardwise_comm comm,
                                          const char* message) {
  const auto fail = [&](auto&&...) { throw ArgumentError(message); };
  return is_collective != 0 ? collective("shardwise", comm, "comm", fail)
                            : guarded("shardwise", fail);
}

void shardwise_fortran_explain() {
  const char* message = shardwise_last_error();
  const auto mentions = [&](const char* word) { return std::strstr(message, word) != nullptr; };
  if (std::strncmp(message, "sw_", 3) != 0 &&
      (mentions("shape") || mentions("axis") || mentions("offset") || mentions("block"))) {
    extend_last_error(
        " [Shapes, offsets and axes are given here as in the file: reversed, and counted from 0; "
        "axis -1 is Fortran's axis 1.]");
  }
}
