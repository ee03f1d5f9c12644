#include "comm/claims.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>

#include "comm/group_state.hpp"
#include "core/hash.hpp"
#include "core/text.hpp"

namespace shardwise::comm {
namespace {

// Past this many kinds between two agreements, new ones are told apart by their operation alone.
constexpr std::size_t most_kinds = 64;

std::uint64_t operation_hash(const Claim& claim) {
  return core::hash_bytes(claim.operation, std::strlen(claim.operation));
}

std::uint64_t kind_of(const Claim& claim) {
  std::uint64_t kind = operation_hash(claim) + static_cast<std::uint64_t>(claim.dtype);
  for (const std::int64_t extent : claim.shape) {
    kind = core::scrambled(kind) + static_cast<std::uint64_t>(extent);
  }
  return kind;
}

/// What other ranks see of a Total.
struct Summary {
  explicit Summary(const Claims::Total& total)
      : uses(core::scrambled(core::scrambled(total.kind) + total.uses) + total.hashed_uses),
        values(total.values) {}
  Summary() = default;

  std::uint64_t uses = 0;
  std::uint64_t values = 0;
};

std::optional<Failure> find_partial_write(Group& group, std::uint64_t own) {
  std::vector<std::uint64_t> counts(group.size());
  group.all_gather(&own, counts.data(), sizeof own);
  const auto most = std::ranges::max_element(counts);
  const auto least = std::ranges::min_element(counts);
  if (*most == *least) return std::nullopt;
  const auto rank = static_cast<int>(most - counts.begin());
  return Failure{Failure::Class::collective,
                 fmt::format("every rank must make each write to a split array, but since the last "
                             "collective call rank {} has made {} and rank {} has made {}; to "
                             "change one rank's shard alone, write to the array's local()",
                             rank, *most, least - counts.begin(), *least),
                 rank, true};
}

}  // namespace

void Claims::add(const Claim& claim, std::optional<std::uint64_t> values) {
  std::uint64_t kind = kind_of(claim);
  const std::lock_guard lock(mutex_);
  auto total = std::ranges::find(pending_, kind, &Total::kind);
  if (total == pending_.end() && pending_.size() >= most_kinds) {
    kind = operation_hash(claim) - 1;
    total = std::ranges::find(pending_, kind, &Total::kind);
  }
  if (total == pending_.end()) total = pending_.insert(total, {claim, kind});
  ++total->uses;
  const std::uint64_t place = std::this_thread::get_id() == reviewer_ ? ++total->ordered_uses : 0;
  if (!values) return;
  total->hashed_uses += core::scrambled(place + 1);
  total->values += core::scrambled(*values + place);
}

bool Claims::is_due(const Claim& claim) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t uses = ++costly_uses_[kind_of(claim) % costly_uses_.size()];
  return uses <= 4 || std::has_single_bit(uses);
}

void Claims::add_write() {
  const std::lock_guard lock(mutex_);
  // Another thread's write may come before an agreement on one rank, and after it on the next.
  if (std::this_thread::get_id() == reviewer_) ++pending_writes_;
}

std::uint64_t Claims::begin_review() {
  reviewed_.clear();
  {
    const std::lock_guard lock(mutex_);
    reviewed_.swap(pending_);
    reviewed_writes_ = std::exchange(pending_writes_, 0);
    reviewer_ = std::this_thread::get_id();
  }
  std::uint64_t hash = reviewed_writes_;
  for (const Total& total : reviewed_) {
    const Summary summary(total);
    hash += core::scrambled(core::scrambled(summary.uses) + summary.values);
  }
  return hash;
}

std::optional<Failure> Claims::find_conflict(Group& group) const {
  if (std::optional<Failure> partial = find_partial_write(group, reviewed_writes_)) return partial;
  const std::vector<Summary> own(reviewed_.begin(), reviewed_.end());
  const std::vector<std::string> all = group.all_gather(
      std::string_view(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(Summary)));

  // For each way of use, the lowest rank that made it and the values that it had.
  std::map<std::uint64_t, std::pair<int, std::uint64_t>> firsts;
  for (int rank = 0; rank < group.size(); ++rank) {
    for (std::size_t i = 0; i < all[rank].size() / sizeof(Summary); ++i) {
      Summary summary;
      std::memcpy(&summary, all[rank].data() + i * sizeof summary, sizeof summary);
      const auto [first, values] =
          firsts.try_emplace(summary.uses, rank, summary.values).first->second;
      if (values == summary.values) continue;
      std::string message;
      if (group.rank() == rank) {
        const Claim& claim = reviewed_[i].claim;
        const std::string subject =
            claim.subject != nullptr
                ? claim.subject
                : fmt::format("a local {} array of shape {}", dtype_name(claim.dtype),
                              core::to_text(claim.shape));
        message = fmt::format(
            "{}: {} must be the same on every rank here, but rank {} has other values than rank "
            "{}; {}",
            claim.operation, subject, rank, first, claim.remedy);
      }
      return Failure{Failure::Class::collective, group.broadcast(message, rank), rank, true};
    }
  }
  return std::nullopt;
}

Claims& claims_of(Group& group) { return group.state().claims; }

}  // namespace shardwise::comm
