// How the indices of a split axis are dealt out to the ranks.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <vector>

#include <shardwise/export.hpp>

namespace shardwise {

/// An axis cut into consecutive parts, one for each rank. Parts may be empty. Copies are cheap.
class SHARDWISE_API Partition {
 public:
  /// As `numpy.array_split`: the first `extent % parts` parts hold one more.
  static Partition balanced(std::int64_t extent, int parts);
  /// Equal parts. Throws ArgumentError if `parts` does not divide `extent`.
  static Partition even(std::int64_t extent, int parts);
  /// Parts of the given sizes. Throws ArgumentError if there are none, or if one is negative.
  static Partition from_counts(std::vector<std::int64_t> counts);

  /// The number of parts.
  int parts() const { return parts_; }
  /// The length of the whole axis.
  std::int64_t extent() const { return extent_; }
  /// The number of indices in a part. Parts count from 0.
  std::int64_t count(int part) const;
  /// The first index of a part.
  std::int64_t begin(int part) const;
  /// The index after the last one of a part.
  std::int64_t end(int part) const;
  /// The part that holds `index`, which must lie in [0, extent).
  int owner(std::int64_t index) const;
  /// Whether this equals `balanced(extent(), parts())`, however it was made.
  bool is_balanced() const { return starts_ == nullptr; }

  /// Whether both have the same counts, however they were made.
  friend SHARDWISE_API bool operator==(const Partition& a, const Partition& b);

 private:
  Partition(std::int64_t extent, int parts) : extent_(extent), parts_(parts) {}
  std::int64_t start(int part) const;

  std::int64_t extent_;
  int parts_;
  std::shared_ptr<const std::vector<std::int64_t>> starts_;
};
/// Prints the counts: `[3, 3, 2]`.
SHARDWISE_API std::ostream& operator<<(std::ostream& out, const Partition& partition);

}  // namespace shardwise
