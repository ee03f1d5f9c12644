// Writes that go on after their call: those in the background, and those of streamed arrays.
#pragma once

#include "io/open_file.hpp"
#include "stream/source.hpp"

namespace shardwise::io {

/// Collective, within an edit. It holds the values, and starts to store them.
void store_in_background(OpenFile& file, Steps& steps, const Target& target, const Pieces& pieces);

/// Collective, after the edit that made room for the values from `offset` on. Within SharedPasses
/// the work waits.
void store_streamed(OpenFile& file, Steps& steps, const Target& target, stream::SourcePtr values,
                    core::Dims offset);

}  // namespace shardwise::io
