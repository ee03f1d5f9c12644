// Making and resizing the datasets that Targets describe. On rank 0, in memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/hdf5/session.hpp"
#include "io/transfer/target.hpp"

namespace shardwise::io {

/// `name` is free. Sets `target.offset`, and sets that space aside.
void create_dataset(Session& editor, const std::string& name, Target& target,
                    std::optional<int> growing_axis = {});

/// Describes an existing dataset. Throws FileError unless its `axis` can grow, or else shrink.
Target resizable_target(const Session& editor, const std::string& name, int axis, bool grows);
void resize_dataset(const Session& editor, const std::string& name, const core::Dims& shape);

}  // namespace shardwise::io
