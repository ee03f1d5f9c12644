// Matrix products of one rank's elements. Operands have two axes at least, and the others
// broadcast.
#pragma once

#include "graph/graph.hpp"
#include "ops/dtypes.hpp"

namespace shardwise::ops {

/// The shape of the product.
core::Dims product_shape(const core::Dims& a, const core::Dims& b);

/// The operands have one dtype, and `result` is that or `summed_as` it.
graph::NodePtr local_product(const graph::NodePtr& a, const graph::NodePtr& b, DType result);

/// The same into, or onto, a stored view whose rows are dense and whose dtype is `summed_as` the
/// operands'.
void local_product_into(const graph::NodePtr& c, const graph::NodePtr& a, const graph::NodePtr& b,
                        bool accumulate);

/// Every term of the product, deferred: the axes are the batch's, then m, k and n.
graph::NodePtr product_terms(const graph::NodePtr& a, const graph::NodePtr& b, DType dtype);

/// Swaps the last two axes.
graph::NodePtr matrix_transpose(const graph::NodePtr& x);

}  // namespace shardwise::ops
