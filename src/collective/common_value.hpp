// A local array that stands for one value common to all ranks. Both calls are Local and send
// nothing: if the ranks' values differ, the communicator's next agreement throws on all of them.
#pragma once

#include <shardwise/communicator.hpp>

#include "graph/graph.hpp"

namespace shardwise::collective {

/// For an operand beside an array that is split over `comm`. The cost is bounded: a large array is
/// sampled, and one on a GPU is read only now and then. `operation` is a literal.
void expect_common_operand(const char* operation, const graph::NodePtr& x,
                           const Communicator& comm);

/// For an array of which one rank's copy stands for all, as in a file. Every element counts.
/// `remedy` is a literal, or null for that of a file.
void expect_common_contents(const char* operation, const graph::NodePtr& x,
                            const Communicator& comm, const char* remedy = nullptr);

}  // namespace shardwise::collective
