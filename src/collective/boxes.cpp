#include "collective/boxes.hpp"

#include "collective/exchange.hpp"
#include "collective/pieces.hpp"

namespace shardwise::collective {

void add_boxes(Exchange& exchange, const comm::Group& group, const graph::NodePtr& source,
               BoxOfRank held, const graph::NodePtr& target, BoxOfRank wanted) {
  const core::Box own = held(group.rank());
  const core::Box asked = wanted(group.rank());
  for (int rank = 0; rank < group.size(); ++rank) {
    if (source->size() > 0) {
      const core::Box part = core::intersect(own, wanted(rank));
      if (core::volume(part.extent) > 0) {
        exchange.send(rank, graph::slice(source, core::relative_to(part, own)));
      }
    }
    if (target->size() > 0) {
      const core::Box part = core::intersect(held(rank), asked);
      if (core::volume(part.extent) > 0) {
        exchange.receive(rank, graph::slice(target, core::relative_to(part, asked)));
      }
    }
  }
}

graph::NodePtr move_boxes(comm::Group& group, const comm::Call& call,
                          core::FunctionRef<graph::NodePtr()> piece, BoxOfRank held,
                          BoxOfRank wanted) {
  comm::Call agreed = call;
  graph::NodePtr result;
  std::optional<Exchange> exchange;
  group.prepare(agreed, [&] {
    const graph::NodePtr source = graph::evaluate(piece());
    agreed = call;
    add_type(agreed, *source);
    result = graph::allocate(source->device, source->dtype, wanted(group.rank()).extent);
    add_boxes(exchange.emplace(group, source->device), group, source, held, result, wanted);
    exchange->reserve();
  });
  exchange.value().run();
  return result;
}

}  // namespace shardwise::collective
