// What the library may do with a Grid beyond its public methods.
#pragma once

#include <shardwise/communicator.hpp>
#include <string_view>
#include <vector>

namespace shardwise::comm {

/// Local. The grid of one dimension.
Grid grid_of(const Communicator& comm);

/// Local. Whether `part` is `whole`, or a line of one of its grids.
bool is_line_of(const Communicator& part, const Communicator& whole);

/// Empty unless the caller made the communicator with `MPI_Cart_create`.
struct Topology {
  std::vector<int> extents;
  std::vector<int> periods;
};
/// Local.
Topology topology_of(const Communicator& comm);

/// Local. For a call that takes the ranks to lie in one line. Throws ArgumentError, which ends in
/// `remedy`, if the caller has arranged them in a Cartesian topology of several dimensions.
void refuse_cartesian(std::string_view operation, const Communicator& comm,
                      std::string_view remedy);

}  // namespace shardwise::comm
