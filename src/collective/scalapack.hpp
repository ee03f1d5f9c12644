// ScaLAPACK, which is opened on first use, and the layout that it needs.
#pragma once

#include <array>
#include <string>

#include <shardwise/grid.hpp>

#include "array/handle.hpp"
#include "backend/lapack/fortran.hpp"

namespace shardwise::collective {

/// Collective. Why some rank cannot use ScaLAPACK; empty if all can.
std::string scalapack_absence(const char* name, const Communicator& comm);

/// The ranks as ScaLAPACK's grid of processes. Making and destroying it are collective.
class ProcessGrid {
 public:
  /// `block` is the side of the blocks that are dealt out to the ranks.
  ProcessGrid(const char* name, const Communicator& comm, int block);
  ProcessGrid(const ProcessGrid&) = delete;
  ProcessGrid& operator=(const ProcessGrid&) = delete;
  ~ProcessGrid();

  /// Such as "pdsyevd_" or "pzheevd_".
  static backend::lapack::FortranRoutine routine(DType dtype, const char* real,
                                                 const char* complex = nullptr);

  /// Collective. Runs local work, such as taking memory. If it fails on one rank, all throw.
  void attempt(core::FunctionRef<void()> work) const;
  /// Collective. Runs a routine of ScaLAPACK. False, on all ranks, if it gave any rank a status
  /// other than 0.
  bool succeeds(core::FunctionRef<int()> routine) const;

  const char* const name;
  const Grid grid;
  const int block;

  int context() const { return context_; }

 private:
  int system_;
  int context_;
};

/// A matrix on the host in the block-cyclic layout. Ours are in C order, so ScaLAPACK sees the
/// transpose.
class CyclicMatrix {
 public:
  /// Collective. A copy of a matrix that is split in any way, or local.
  CyclicMatrix(const ProcessGrid& processes, const Array& x);
  /// Collective. Zeros.
  CyclicMatrix(const ProcessGrid& processes, const core::Dims& shape, DType dtype);

  /// Collective. Its values, split on their rows.
  Array to_array() &&;

  void* data() const { return blocks_->data; }
  const int* descriptor() const { return descriptor_.data(); }
  /// The elements in this rank's rows and columns.
  std::int64_t local_size() const { return blocks_->size(); }

 private:
  CyclicMatrix(const ProcessGrid& processes, const core::Dims& shape);
  std::int64_t ranks_along(int dimension) const { return processes_.grid.extents()[dimension]; }
  /// For a matrix whose rows of blocks are cut evenly.
  arrays::Distribution by_block_rows() const;
  Partition rows_of_ranks() const;

  const ProcessGrid& processes_;
  core::Dims shape_;
  /// Padded to whole rounds: rows of blocks, a block's rows, rounds along a row, the ranks in a
  /// round, and a block's columns.
  core::Dims blocked_;
  arrays::Distribution dealt_;
  graph::NodePtr blocks_;
  std::array<int, 9> descriptor_ = {};
};

}  // namespace shardwise::collective
