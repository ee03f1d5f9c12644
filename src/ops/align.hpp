#pragma once

#include <span>

#include "array/handle.hpp"

// Bringing operands to the ranks that compute with them. `operation` is a literal.

namespace shardwise::ops {

/// Throws ArgumentError, naming both, if the devices differ.
void check_same_device(const char* operation, const Device& a, const Device& b);

/// How an elementwise result of that global shape is distributed: like the first of the operands
/// that have the most blocks, and then the most split axes, not counting those along which they are
/// broadcast. Dimensions of its grid that cut nothing take the cuts of the other operands.
arrays::Distribution result_distribution(std::span<const arrays::Handle* const> operands,
                                         const core::Dims& shape);

/// Throws ArgumentError unless `x` can take part in a result that is distributed so.
void check_operand(const char* operation, const arrays::Handle& x,
                   const arrays::Distribution& result);

/// The same without loading a streamed array, whose values are common to all ranks anyway.
void check_operand(const char* operation, const Array& x, const arrays::Distribution& result);

/// This rank's block of `x`, were it distributed as `to`. Collective unless every rank has it.
graph::NodePtr moved(const char* operation, const arrays::Handle& x,
                     const arrays::Distribution& to);

/// The part of `x` that this rank needs for its part of a result. It broadcasts to the shape of
/// that part. Collective if `x` is split in another way than the result; what this rank
/// holds already is then not copied, if little arrives.
graph::NodePtr aligned(const char* operation, const arrays::Handle& x,
                       const arrays::Distribution& result, const core::Dims& shape);

/// All of `x`, for work with an array that is split as `beside`. Collective if `x` is split.
graph::NodePtr on_every_rank(const char* operation, const arrays::Handle& x,
                             const arrays::Distribution& beside);

}  // namespace shardwise::ops
