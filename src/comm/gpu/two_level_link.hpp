// One link within each node and another between nodes, joined into one for the whole group.
#pragma once

#include <memory>
#include <vector>

#include "comm/gpu/link.hpp"

namespace shardwise::comm {

std::vector<int> all_ranks(const Group& group);
/// The group's ranks on this rank's node.
std::vector<int> ranks_on_my_node(const Group& group);

using LinkMaker = std::unique_ptr<Link> (*)(Group&, backend::Backend&, std::vector<int> members);

/// Local. `within` joins ranks_on_my_node(). The ranks that have the same place on their nodes form
/// a lane, and each lane carries a share of the data between nodes, by a link from `between`.
std::unique_ptr<Link> make_two_level_link(Group& group, backend::Backend& device,
                                          std::unique_ptr<Link> within, LinkMaker between);

}  // namespace shardwise::comm
