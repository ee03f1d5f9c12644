// Work that takes every tile of some sources: a reduction, a write or a load.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "comm/group.hpp"
#include "stream/source.hpp"

namespace shardwise::stream {

/// Sources that are cut into tiles together.
struct Space {
  struct Member {
    SourcePtr source;
    /// For each of its axes that of the space, or -1 for one that every tile has whole. An axis of
    /// extent 1 is broadcast.
    core::Dims axes;
  };

  /// What a member has of a slice of the space.
  core::Slice slice_of(std::size_t member, const core::Slice& slice) const;
  /// The grain that suits all the members.
  core::Dims grain() const;
  Limits limits() const;
  std::vector<SourcePtr> sources() const;

  core::Dims shape;
  std::vector<Member> members;
};

/// Of one source, with its own axes.
Space space_of(const SourcePtr& source);

/// The ranks that share a pass. It may be this one alone, which then sends nothing.
class Team {
 public:
  Team(comm::Group* group, const comm::Call& call) : group_(group), call_(call) {}

  int rank() const { return group_ != nullptr ? group_->rank() : 0; }
  int size() const { return group_ != nullptr ? group_->size() : 1; }
  /// If there are several.
  comm::Group& group() const { return *group_; }
  /// Collective. A failure of `work` on any rank is thrown on all.
  void together(core::FunctionRef<void()> work) const {
    group_ != nullptr ? group_->prepare(call_, work) : work();
  }

 private:
  comm::Group* group_;
  comm::Call call_;
};

class Job {
 public:
  /// How it wants its space cut.
  struct Cuts {
    core::Dims strict = {};  ///< A tile is a multiple of this, if it is not empty...
    core::Dims origin = {};  ///< ...in indices that start here.
    core::Dims grain = {};   ///< It works best on tiles of at least this size.
  };

  Job(const char* name, Space space, Cuts cuts, std::optional<Communicator> comm);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  const char* name() const { return name_; }
  const Space& space() const { return space_; }
  const Cuts& cuts() const { return cuts_; }
  const Limits& limits() const { return limits_; }
  /// Null if each rank does all of it.
  comm::Group* group() const;

  bool is_done() const { return is_done_; }
  /// It lets go of its sources.
  void set_done();
  /// Whether the sources of its results are computed tile by tile instead, where they are used.
  bool is_skipped() const { return is_optional && !is_done_; }
  /// Once it is done. Every rank has all of it.
  const graph::NodePtr& result(std::size_t index) const { return results_[index]; }

  /// The memory that it takes in a pass with such tiles.
  virtual std::int64_t bytes(const core::Dims& tile) const = 0;
  /// The time that it takes for one, beyond that of looking at each element.
  virtual double effort(const core::Dims& /*tile*/) const { return 0; }
  /// Whether it needs all ranks even where they hold all the values.
  virtual bool needs_all_ranks() const { return false; }

  // The course of a pass. Only `add` is Local. No other thread reads a file during the others.

  virtual void begin() {}
  /// `parts` are those of the members.
  virtual void add(const core::Box& tile, Parts parts) = 0;
  static constexpr std::int64_t tiles_an_exchange = 4;
  /// Whether `exchange` must come after every so many tiles.
  virtual bool exchanges() const { return false; }
  virtual void exchange() {}
  virtual void finish(const Team& team) = 0;
  /// After a failure that all ranks have had.
  virtual void abandon() = 0;

  bool is_optional = false;
  /// Whether it is optional, and a job that can do without it has come to use its results.
  bool is_bypassed = false;
  /// The elements of its results.
  std::int64_t result_size = 0;

 protected:
  std::vector<graph::NodePtr> results_;

 private:
  const char* name_;
  Space space_;
  Cuts cuts_;
  Limits limits_;
  std::optional<Communicator> comm_;
  bool is_done_ = false;
};

}  // namespace shardwise::stream
