#pragma once

// All of Shardwise. Every call is one of
//   Local       any rank may call it alone (the default, and everything on unsplit arrays);
//   Matched     all ranks call it, but it sends nothing;
//   Collective  all ranks call it, and they agree on arguments and errors before data moves.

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
