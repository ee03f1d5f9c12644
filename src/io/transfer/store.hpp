// Getting the values that the ranks hold into a contiguous array in a file. A failure may be left
// with `steps`.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "io/disk/descriptor.hpp"
#include "io/transfer/outflow.hpp"
#include "io/transfer/sink.hpp"
#include "io/transfer/target.hpp"

namespace shardwise::io {

/// This rank's way into the file.
struct Outlet {
  const Descriptor& output;
  std::optional<std::size_t> slab_bytes;
  std::int64_t block_bytes;  ///< The file system's.
};

/// Collective. With plain system calls on each rank's own descriptor.
void store_contiguous(Steps& steps, const Target& target, const Pieces& pieces,
                      const Outlet& outlet);
/// The same through `write`, which all ranks call together, some perhaps with an empty box.
void store_collectively(Steps& steps, const Target& target, const Pieces& pieces,
                        const Outlet& outlet, Consumer write);
std::unique_ptr<Sink> contiguous_sink(const Target& target, const Descriptor& output);
/// Local. `node` is the whole array.
void store_own_contiguous(Steps& steps, const Target& target, const graph::NodePtr& node,
                          const Outlet& outlet);

}  // namespace shardwise::io
