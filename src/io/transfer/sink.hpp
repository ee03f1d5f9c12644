// A way into one stored array that takes tiles from any rank, in any order and on any thread.
#pragma once

#include <cstddef>
#include <span>

#include "io/transfer/steps.hpp"

namespace shardwise::io {

/// No two tiles meet in one chunk.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  // Local. These call neither MPI nor HDF5.

  /// Whether `put` can store that tile. Others go through Writer::store.
  virtual bool takes(const core::Box& /*tile*/) const { return true; }
  /// `values` are in C order.
  virtual void put(const core::Box& tile, const std::byte* values) = 0;
  /// Makes durable what this rank has stored.
  virtual void sync() = 0;

  // Collective, within an edit, and not during a `put`. A failure may be left with `steps`.

  /// Whether `put` may keep what it is given until a `flush`.
  virtual bool holds_back() const { return false; }
  /// Says which tiles this rank will put, so that less is held back.
  virtual void expect(Steps& /*steps*/, std::span<const core::Box> /*tiles*/) {}
  virtual void flush(Steps& /*steps*/) {}
};

}  // namespace shardwise::io
