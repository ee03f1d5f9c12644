#include "ops/collective/blocks.hpp"

#include <shardwise/elementwise.hpp>

#include "array/primitive.hpp"
#include "collective/reduce.hpp"

namespace shardwise {

using arrays::Distribution;

Array ops::relabelled(const char* name, const Array& x, const Distribution& distribution) {
  const auto compute = [name, distribution](arrays::Inputs given) {
    return arrays::make_array(arrays::handle_of(name, given[0]).node, distribution);
  };
  return arrays::primitive(
      name, arrays::Replay::captured, arrays::Inputs(&x, 1), compute,
      [name](const arrays::Backward& back) {
        const Distribution& own = arrays::peek(name, back.inputs[0]).distribution;
        // For a local input, a per-rank cotangent is this rank's share.
        if (own.layout() == Layout::local || own == arrays::peek(name, back.cotangent).distribution)
          return back.cotangent;
        return own.is_split() ? summed_over_replicas(name, back.cotangent, own)
                              : relabelled(name, share_of(back.cotangent), own);
      });
}

Array ops::summed_over_replicas(const char* name, const Array& piece,
                                const Distribution& distribution) {
  if (distribution.replicas() == 1) return relabelled(name, piece, distribution);
  const auto compute = [name, distribution](arrays::Inputs given) {
    const graph::NodePtr& node = arrays::handle_of(name, given[0]).node;
    comm::Call call(name);
    distribution.describe(call.with("of shape", distribution.global_shape(node->shape)));
    return arrays::make_array(collective::reduce_over_ranks(
                                  distribution.group(), call, Op::sum, [&] { return node; },
                                  distribution.replica_ranks()),
                              distribution);
  };
  return arrays::primitive(name, arrays::Replay::captured, {piece}, compute,
                           [](const arrays::Backward& back) { return back.cotangent.local(); });
}

Array ops::share_of(const Array& x) {
  const int replicas = arrays::peek("grad", x).distribution.replicas();
  return replicas == 1 ? x.local() : x.local() / replicas;
}

Array ops::own_piece(const Communicator& comm, const Array& x) {
  if (!arrays::is_differentiating() || !x.has_value() || x.layout() != Layout::local) return x;
  return relabelled("local", x, Distribution::per_rank(comm));
}

Array Array::local() const {
  if (layout() != Layout::split) return *this;
  if (arrays::streamed_values(*this) != nullptr) {
    return arrays::make_array(arrays::values_of("local", *this).node,
                              Distribution::per_rank(communicator()));
  }
  return ops::relabelled("local", *this, Distribution::per_rank(communicator()));
}

}  // namespace shardwise
