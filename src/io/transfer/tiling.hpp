// How boxes lie among the chunks and the runs of a stored array.
#pragma once

#include <cstdint>
#include <vector>

#include "core/box.hpp"
#include "core/function_ref.hpp"
#include "core/selection.hpp"
#include "core/tiling.hpp"

namespace shardwise::io {

using core::divide_up;
using core::is_empty;
using core::no_box;
using core::slice_of;
using core::Tiling;

/// One of `parts` shares of `box`, cut on multiples of `grain` along one axis.
core::Box share_of(const core::Box& box, const core::Dims& grain, int part, int parts);

/// How many elements of `box` are neighbours in memory, in a C-order array of that shape.
std::int64_t run_length(const core::Dims& shape, const core::Box& box);
/// Calls `visit` with the position in the array of each such run, in order.
void for_each_run(const core::Dims& shape, const core::Box& box,
                  core::FunctionRef<void(std::int64_t first, std::int64_t count)> visit);

/// The part of `region` that is made of whole grains, of which the array's end cuts some short.
core::Box whole_grains_in(const core::Box& region, const core::Dims& grain,
                          const core::Dims& shape);

/// `outer` without `inner`, which is empty or lies in it.
std::vector<core::Box> surround(core::Box outer, const core::Box& inner);

}  // namespace shardwise::io
