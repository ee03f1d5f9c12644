#pragma once

#include <string>

#include "plot/overview.hpp"

namespace shardwise::command {

/// Lines of text that show it, in which a character is one cell wide and two high. A line is
/// `height` cells high. Without `has_colours`, an image is drawn in shades, and with no escape
/// code.
std::string terminal_picture(const Overview& overview, int height, bool has_colours);

}  // namespace shardwise::command
