// All of Shardwise for C++20. Every call is of one of three kinds:
//
// - A *Local* call may be made by any rank alone. That is the default, and holds for everything on
//   unsplit arrays.
// - A *Matched* call is made by all ranks, but sends nothing.
// - A *Collective* call is made by all ranks, and they agree on its arguments and on errors before
//   data moves.
//
// NumPy's functions keep their names, except that `np.std` is `stddev`. Keywords become the fields
// of an options struct, given in the order of its declaration: `np.sum(x, axis=0, keepdims=True)`
// is `sum(x, 0, {.keepdims = true})`.
#pragma once

#include <shardwise/array.hpp>
#include <shardwise/communicator.hpp>
#include <shardwise/creation.hpp>
#include <shardwise/cumulative.hpp>
#include <shardwise/device.hpp>
#include <shardwise/diagnose.hpp>
#include <shardwise/dtype.hpp>
#include <shardwise/dtype_info.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/error.hpp>
#include <shardwise/fft.hpp>
#include <shardwise/file.hpp>
#include <shardwise/grid.hpp>
#include <shardwise/indexed.hpp>
#include <shardwise/jit.hpp>
#include <shardwise/kernel.hpp>
#include <shardwise/linalg.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/numerics.hpp>
#include <shardwise/order.hpp>
#include <shardwise/partition.hpp>
#include <shardwise/profile.hpp>
#include <shardwise/random.hpp>
#include <shardwise/reduction.hpp>
#include <shardwise/runtime.hpp>
#include <shardwise/scalar.hpp>
#include <shardwise/selection.hpp>
#include <shardwise/settings.hpp>
#include <shardwise/shape.hpp>
#include <shardwise/shard_operation.hpp>
#include <shardwise/streaming.hpp>
#include <shardwise/transform.hpp>
#include <shardwise/tree.hpp>
#include <shardwise/variable.hpp>
#include <shardwise/xdmf.hpp>
