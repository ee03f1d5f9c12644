#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "graph/graph.hpp"
#include "graph/perform.hpp"
#include "program/program.hpp"

// What a Capture logs: work on regions of memory whose addresses are left open.

namespace shardwise::graph {

struct Region {
  enum class Kind : std::uint8_t {
    argument,  ///< Given to each call, and only read.
    constant,  ///< The same memory in every call, and only read.
    computed,  ///< Written by steps.
    produced   ///< Allocated by a step's `produce`.
  };

  Kind kind;
  Device device;
  std::size_t bytes;
  std::shared_ptr<Buffer> constant = {};
};

struct Access {
  int region = -1;          ///< -1 for an operand without memory.
  std::int64_t offset = 0;  ///< Of position 0, in bytes.
  bool writes = false;      ///< Perhaps only a part of the region.

  friend bool operator==(const Access&, const Access&) = default;
};

/// A node without its memory.
struct Form {
  explicit Form(const Node& x)
      : dtype(x.dtype), device(x.device), shape(x.shape), strides(x.strides) {}

  bool describes(const Node& x) const {
    return dtype == x.dtype && device == x.device && shape == x.shape && strides == x.strides;
  }
  NodePtr over(std::shared_ptr<Buffer> buffer, void* data) const;
  /// Over memory that the caller keeps alive.
  NodePtr at(void* data) const;

  /// The bytes from its lowest element to the end of its highest, and how many of them lie before
  /// position 0.
  struct Reach {
    std::size_t bytes = 0;
    std::int64_t before = 0;
  };
  Reach reach() const;

  DType dtype;
  Device device;
  core::Dims shape;
  core::Dims strides;
};

/// A transfer between ranks that has been started. Destroying it first abandons it.
class Flight {
 public:
  Flight() = default;
  Flight(const Flight&) = delete;
  Flight& operator=(const Flight&) = delete;
  virtual ~Flight() = default;

  virtual void land() = 0;
};

/// A fused program, unless it has `work` or `produce`, or `lands`.
struct Step {
  bool is_program() const { return !work && !produce && !lands; }

  Device device = Device::cpu();
  /// Of a program, one for each operand of the launch; otherwise one for each address.
  std::vector<Access> operands;

  program::Program program;
  program::Launch launch;
  /// For each scalar of the launch, its entry on the number tape, or -1.
  std::vector<int> numbers;
  /// Programs that follow each other with one such number, from 0, are the segments of one array.
  int batch = -1;

  std::function<void(Addresses)> work;
  WorkTraits traits;
  /// If set, it does the first half of `work`, and a later step that `lands` does the rest.
  std::function<std::unique_ptr<Flight>(Addresses)> start;
  bool lands = false;

  /// Gives a dense node for each of the regions `produced`.
  std::function<std::vector<NodePtr>(Addresses)> produce;
  std::vector<int> produced;
};

}  // namespace shardwise::graph
