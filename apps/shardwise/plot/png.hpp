#pragma once

#include <string>

#include "plot/overview.hpp"

namespace shardwise::command {

/// The bytes of a PNG file that shows it, in a frame of at most so many pixels with labels round
/// it.
std::string png_picture(const Overview& overview, int width, int height);

}  // namespace shardwise::command
