#pragma once

#include <unordered_map>
#include <vector>

#include "transform/grad/tape.hpp"

namespace shardwise::transform {

/// A stretch of a tape that keeps only what came into it, and the primitives that made the rest.
/// The user's function does not run again, so it may capture arrays, branch and have effects.
class Tape::Segment {
 public:
  bool has_made(const Array& x) const { return places_.contains(arrays::identity_of(x)); }
  /// `entry` has the primitive's arrays. It is walked back if `is_followed`.
  void add(const arrays::Primitive& primitive, Entry entry, bool is_followed);
  /// Lets go of the values.
  void close();

  /// Computes the values again. Collective where the primitives are.
  std::vector<Entry> entries() const;

 private:
  struct Step {
    arrays::Primitive primitive;
    Entry entry;  ///< Without the arrays that the segment made.
    bool is_followed;
    /// For each input, its place among the results of all steps, or `constant`.
    std::vector<int> places;
  };

  std::vector<Step> steps_;
  std::vector<Array> made_;
  std::unordered_map<const void*, int> places_;
};

}  // namespace shardwise::transform
