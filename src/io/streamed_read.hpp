#pragma once

#include <memory>

#include "io/open_file.hpp"
#include "stream/source.hpp"

namespace shardwise::io {

/// Collective. The size of a tile and the budget, which are the least of any rank's.
stream::Limits agree_on_limits(Steps& steps, std::optional<std::int64_t> tile,
                               const Device& device);

/// Local. The stored numbers of an array of the view, on the CPU and with its own order of axes.
stream::SourcePtr stored_source(std::shared_ptr<const View> view,
                                std::unique_ptr<StoredArray> array, const stream::Limits& limits);

}  // namespace shardwise::io
