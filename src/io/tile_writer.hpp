// Storing tiles of one array on a thread, while the caller computes.
#pragma once

#include <deque>
#include <future>
#include <memory>
#include <vector>

#include "backend/cpu/worker.hpp"
#include "io/format/writer.hpp"

namespace shardwise::io {

/// The array has at least one axis. No two tiles meet in one chunk.
class TileWriter {
 public:
  /// Collective, within an edit. It must not outlive `writer`.
  TileWriter(Steps& steps, Writer& writer, Target target);

  Sink& sink() { return *sink_; }

  // Local.

  /// `values` is stored, in the host's memory, and does not change meanwhile.
  void put(const core::Box& tile, graph::NodePtr values);
  /// Has the thread make all that durable, once it is stored.
  void start_sync();
  /// Until no more than so many of those are left. Throws what one has thrown.
  void wait(std::size_t most_left);

  /// Collective, within an edit. Afterwards all tiles are in the file.
  void flush(Steps& steps);

 private:
  struct Tile {
    core::Box box;
    graph::NodePtr values;
  };

  Writer& writer_;
  Target target_;
  std::unique_ptr<Sink> sink_;
  std::vector<Tile> declined_;  // By the sink.
  std::deque<std::future<void>> started_;
  backend::cpu::Worker worker_;
};

}  // namespace shardwise::io
