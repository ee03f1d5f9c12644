// Moving rectangular parts of one global array between ranks.
#pragma once

#include "comm/call.hpp"
#include "comm/group.hpp"
#include "core/box.hpp"
#include "core/function_ref.hpp"
#include "graph/graph.hpp"

namespace shardwise::collective {

class Exchange;

/// A rank's box. It must give the same answers on every rank, if the ranks' calls agree.
using BoxOfRank = core::FunctionRef<core::Box(int rank)>;

/// Local. Adds the messages that fill `target`, this rank's box of `wanted`, from the ranks' boxes
/// of `held`, of which `source` is this rank's.
void add_boxes(Exchange& exchange, const comm::Group& group, const graph::NodePtr& source,
               BoxOfRank held, const graph::NodePtr& target, BoxOfRank wanted);

/// Collective. Rank r holds box `held(r)` of one global array, and gets a new C-order array of box
/// `wanted(r)` on the same device. Held boxes are disjoint and cover what is wanted; wanted boxes
/// may overlap; any may be empty. Only elements whose owner differs travel, in bounded scratch.
///
/// `piece` gives this rank's box, with any strides. It is called first and evaluated under the
/// agreement, so it may throw and may add to `call`, which must cover all that the boxes depend on.
/// The dtype and platform are agreed on as well.
graph::NodePtr move_boxes(comm::Group& group, const comm::Call& call,
                          core::FunctionRef<graph::NodePtr()> piece, BoxOfRank held,
                          BoxOfRank wanted);

}  // namespace shardwise::collective
