#pragma once

#include <cstdint>

#include "program/program.hpp"

namespace shardwise::backend::cpu {

/// Which lane adds which elements. That fixes the rounding, so it follows from the extents and the
/// reduced axes alone, unless the order cannot matter.
///
/// Every reduction is seen as `outer` matrices of `depth` rows and `inner` columns, whose columns
/// are reduced. Rows that are too short for a vector are laid `copies` to a row, and their lanes
/// merged at the end. A strip is up to `strip` columns of one matrix; when there are too few strips
/// to keep many threads busy, each is cut into `chunks` runs of rows.
struct Scheme {
  Scheme(const program::Launch& launch, bool order_matters);

  std::int64_t strips() const { return outer * strips_across; }

  core::Dims order;  ///< Outer, reduced, then inner axes.
  core::Dims kept;   ///< The same without the reduced ones.
  std::int64_t outer = 1;
  std::int64_t depth = 1;
  std::int64_t inner = 1;
  /// The matrices are small, and are laid side by side so that the vectors run across them. The
  /// members after `copies` then have no meaning. With more than one copy, a matrix is one run of
  /// terms, and those past its last whole row come after the merging.
  bool side_by_side = false;
  std::int64_t copies = 1;
  std::int64_t strip = 1;
  std::int64_t strips_across = 1;
  std::int64_t chunks = 1;
  std::int64_t chunk_depth = 0;
};

}  // namespace shardwise::backend::cpu
