#pragma once

#include <shardwise/communicator.hpp>

#include <string>

namespace shardwise::command {

/// Collective. Rank 0 writes its `bytes` beside the file, and with `keep` renames the result onto
/// it. Throws FileError if that cannot be done.
void write_picture(const Communicator& comm, const std::string& path, const std::string& bytes,
                   bool keep);

}  // namespace shardwise::command
