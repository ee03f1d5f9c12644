// The steps of one call on a file. However a step fails, and wherever, all ranks throw together.
#pragma once

#include <exception>
#include <string>

#include "collective/boxes.hpp"
#include "comm/group.hpp"
#include "core/profile.hpp"
#include "io/hdf5/handle.hpp"

namespace shardwise::io {

class Steps {
 public:
  using Work = core::FunctionRef<void()>;

  /// `operation` is a literal. It starts every message; `label` names the file in HDF5's.
  Steps(comm::Group& group, const char* operation, std::string label);

  comm::Group& group() const { return group_; }
  int rank() const { return group_.rank(); }
  int size() const { return group_.size(); }
  const char* operation() const { return operation_; }
  const std::string& label() const { return label_; }
  /// The call that the ranks must agree on, for the caller to add to.
  comm::Call& call() { return call_; }

  /// Local. Holds a failure until the next collective step, and does nothing while it holds one.
  void attempt(Work work);
  bool has_failed() const { return failure_ != nullptr; }

  // Collective.

  void together(Work work);
  void agree() {
    together([] {});
  }
  void on_root(Work work);
  /// collective::move_boxes.
  graph::NodePtr move(core::FunctionRef<graph::NodePtr()> piece, collective::BoxOfRank held,
                      collective::BoxOfRank wanted);

 private:
  void throw_held();

  comm::Group& group_;
  const char* operation_;
  std::string label_;
  comm::Call call_;
  std::exception_ptr failure_;
  QuietHdf5 quiet_;
  profile::Operation profiled_{operation_};
};

/// Local. Runs `work`, and starts the message of what it throws with the operation.
void explaining_failures(const char* operation, const std::string& label, Steps::Work work);

}  // namespace shardwise::io
