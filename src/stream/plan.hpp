// Making one tile of some sources: what it takes from each source below them, and then the work.
#pragma once

#include <cstdint>
#include <vector>

#include "stream/source.hpp"

namespace shardwise::stream {

class Plan {
 public:
  /// What one tile costs.
  struct Cost {
    std::int64_t values = 0;  ///< The elements of its largest array.
    std::int64_t bytes = 0;   ///< The most memory that it takes at once.
    double effort = 0;        ///< Its time, counted in elements.
    double bytes_read = 0;
    const char* heaviest = "";  ///< The operation that asks for that largest array.
  };

  /// Parts that overlap, as those of a stencil do, are made once.
  class Tile {
    friend class Plan;
    struct Use {
      std::size_t step;
      std::size_t part;
      core::Slice slice;
    };
    struct Part {
      core::Slice slice;
      const char* user;
      std::vector<Use> uses = {};
      graph::NodePtr node = {};
    };

    Use demand(std::size_t step, core::Slice slice, const char* user);
    graph::NodePtr node_of(const Use& use) const;

    std::vector<std::vector<Part>> parts_;  // For each step.
    std::vector<Use> roots_;
  };

  /// `name` is that of the operation which wants the roots.
  Plan(const char* name, std::vector<SourcePtr> roots);

  const std::vector<FileReader*>& files() const { return files_; }
  /// `slices` has an entry for each root.
  Tile demands(std::span<const core::Slice> slices) const;
  Cost cost(const Tile& tile) const;
  /// The first half of the work, which another thread may do.
  void read(Tile& tile) const;
  /// The second. Gives the part of each root.
  std::vector<graph::NodePtr> compute(Tile tile) const;

 private:
  struct Step {
    const Source* source;
    bool is_held;  // It is the result of a job.
    std::vector<std::size_t> inputs = {};
    std::vector<std::size_t> last_user_of = {};
  };

  const char* name_;
  std::vector<SourcePtr> roots_;
  std::vector<Step> steps_;  // Each after its inputs.
  std::vector<std::size_t> root_steps_;
  std::vector<FileReader*> files_;
};

/// Local. A part of a source whose jobs are done, in one piece.
graph::NodePtr make_part(const SourcePtr& source, const core::Slice& slice);

}  // namespace shardwise::stream
