// Products and TSQR of streamed matrices.
#pragma once

#include <cstdint>

#include <shardwise/array.hpp>

namespace shardwise::ops {

/// `matmul` of operands that fit each other. No value if the work is better done in memory.
Array streamed_product(const char* name, const Array& a, const Array& b);

/// A tall streamed matrix in blocks of rows, of which the last takes the remainder too.
class RowBlocks {
 public:
  RowBlocks(const char* name, const Array& a);

  /// Whether there are several.
  bool is_tall() const { return count_ > 1; }
  /// Collective. The blocks' R, one under another, on every rank.
  Array triangles() const;
  /// Each block's Q times its own rows of `w`, which has as many as `triangles`. It is streamed.
  Array q_times(const Array& w) const;

 private:
  const char* name_;
  Array a_;
  std::int64_t height_;
  std::int64_t count_;
};

}  // namespace shardwise::ops
