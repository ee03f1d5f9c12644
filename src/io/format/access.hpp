// How the ranks reach one file.
#pragma once

#include <filesystem>
#include <string_view>

#include <shardwise/file.hpp>

#include "io/disk/place.hpp"
#include "io/transfer/steps.hpp"

namespace shardwise::io {

struct Access {
  /// Collective. Takes rank 0's `place`, with the file system as each node has it mounted.
  void share_place(Steps& steps);
  /// Whether collective MPI-IO was asked for and can open `path`. If only the first, rank 0 says
  /// why.
  bool may_use_mpi_io(const Steps& steps, const std::filesystem::path& path);
  void warn_of_independence(const Steps& steps, std::string_view cause);

  Place place;
  TransferOptions transfer = {};
  std::filesystem::path seed = {};  ///< If set, a new file starts as a copy of it.
  bool spans_nfs_clients = false;
  bool readers_are_seen = false;  ///< Whether rank 0's locks span nodes.
  bool has_warned_of_independence = false;
};

}  // namespace shardwise::io
