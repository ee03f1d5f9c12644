// Getting the values that the ranks hold into chunked datasets. Each rank encodes chunks, rank 0
// finds a place for them, and whoever has them writes them there.
#pragma once

#include <vector>

#include "io/hdf5/session.hpp"
#include "io/transfer/store.hpp"

namespace shardwise::io {

// Collective. `editor` is null except on rank 0. A failure may be left with `steps`.
void store_chunked(Steps& steps, Session* editor, const Target& target, const Pieces& pieces,
                   const Outlet& outlet);
/// Rank r stores the whole of its `node` in `targets[r]`, if that has chunks.
void store_chunked_per_rank(Steps& steps, Session* editor, const std::vector<Target>& targets,
                            const graph::NodePtr& node, const Outlet& outlet);

/// `editor` gives that of the present edit.
std::unique_ptr<Sink> chunked_sink(const Target& target, const Descriptor& output,
                                   std::function<Session*()> editor);

}  // namespace shardwise::io
