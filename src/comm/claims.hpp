// Values that are used as if every rank held the same. The next agreement finds out whether they
// do.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "comm/failure.hpp"
#include "comm/group.hpp"
#include "core/dims.hpp"

namespace shardwise::comm {

/// One kind of use of a local array. The texts are literals.
struct Claim {
  const char* operation;
  const char* remedy;
  DType dtype;
  core::Dims shape;
  const char* subject = nullptr;  ///< What is claimed, if that is no array.
};

/// What this rank has claimed since its group's last agreement. Any thread may add to it.
class Claims {
 public:
  /// The uses of one kind.
  struct Total {
    Claim claim;
    std::uint64_t kind = 0;
    std::uint64_t uses = 0;
    std::uint64_t ordered_uses = 0;  ///< By the thread that communicates; others come in any order.
    std::uint64_t hashed_uses = 0;   ///< A hash of which uses have a hash.
    std::uint64_t values = 0;
  };

  /// `values` is a hash of the elements, if they were read.
  void add(const Claim& claim, std::optional<std::uint64_t> values);
  /// Counts a use of values that are costly to read. True for the first four of a kind, and then
  /// for the 8th, the 16th and so on.
  bool is_due(const Claim& claim);

  /// Counts a write to a split array, which every rank must make.
  void add_write();

  /// Moves the claims to those under review, and gives their hash: 0 if there are none.
  std::uint64_t begin_review();
  /// Collective, once the hashes have been found to differ. Ranks may have taken different
  /// branches, so only those that made a kind of use equally often are compared. All must have
  /// made equally many writes.
  std::optional<Failure> find_conflict(Group& group) const;

 private:
  std::mutex mutex_;
  std::thread::id reviewer_ = std::this_thread::get_id();
  std::vector<Total> pending_;
  std::vector<Total> reviewed_;
  std::uint64_t pending_writes_ = 0;
  std::uint64_t reviewed_writes_ = 0;
  std::array<std::uint64_t, 61> costly_uses_{};  // By a hash of the kind.
};

Claims& claims_of(Group& group);

}  // namespace shardwise::comm
