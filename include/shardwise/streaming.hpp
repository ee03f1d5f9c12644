// Working with arrays that stay in their files. `ReadOptions::streamed` makes one.
//
// Operations on a streamed array give streamed arrays too. A reduction or a write makes a *pass*,
// which pulls the values through in *tiles*, within a memory budget. This works for every format,
// on any ranks, grid and device.
//
// - The file must be open for reading only. The array may outlive the `File`.
// - Every operation on a split streamed array is Collective, even an elementwise one.
// - `copy()` loads the array. So does whatever needs its elements in memory, such as `local()` or a
//   collective call.
// - Each pass reads the file again, and computes again what leads to it.
// - A reduction makes its own pass at once, unless a `SharedPasses` lives.
//
// ## The budget
//
// `SHARDWISE_MEMORY` is a rank's budget in bytes, such as `512M` or `4G`, and at least `1M`. Unset,
// it is three quarters of the rank's share of what the machine or the job allows. Ranks whose
// budgets differ take the least. The budget covers tiles, decoded chunks and the arrays that the
// rank holds. The program itself and MPI take up to 64 MiB more.
//
// A tile follows the file's chunks, and `ReadOptions::tile` gives its usual size. It shrinks to fit
// the budget, but a compressed chunk that is decoded whole must fit; `EntryInfo::divisible_chunks`
// says which are not.
//
// ## What streams
//
// | Work | Passes |
// |---|---|
// | Elementwise work, casts, transposes, `reshape`, `concatenate`, `stack` | None of its own |
// | `pad`, `roll`, `flip`, stencils, `gradient`, `convolve`, windows | None of its own |
// | Slices, and `take` with indices in memory; only that part is read | None of its own |
// | Sorts and Fourier transforms whose lines fit a tile | None of its own |
// | Reductions, sums by group and `bincount`, whose results must fit | 1 |
// | `histogram` | 1, after another to find a range that is not given |
// | Running totals | Up to 2 |
// | Quantiles, which are exact | 1 if their lines fit a tile; else about 4, each for some digits |
// | Products with a small operand, or over a long axis, such as `x.T @ x` | 1 |
// | QR of a tall matrix | 1, and another to write Q |
//
// An operand in memory may stand beside a streamed one. If it is split, it is gathered, provided
// that it takes at most an eighth of the budget. Otherwise the streamed operand is loaded.
//
// Float sums are added tile by tile, so their last bits can differ from those in memory, and with
// the size of the tiles. In reproducible mode they are the same. A streamed product may be split on
// another axis than one in memory.
//
// ## What is loaded or refused
//
// Masks, `unique`, `set`, the other factorisations, and the arguments of `grad` and `jit` load the
// array. So do `write_block`, `write_per_rank` and a write with a root, and `read_per_rank` does
// not stream.
//
// Such work loads its operand if that fits. Under a budget that you set, it needs room for three
// times the operand. Otherwise it is refused before it starts, with a MemoryError. Nothing spills
// to disk. A pass of over 256 TiB for each rank is refused too.
//
// ## When a source changes or fails
//
// A file that is replaced while an array streams from it keeps giving its old contents, so a job
// may write over its own input. Where the old contents are gone, the pass is a FileError, and never
// mixes old values with new ones.
//
// - A Zarr store keeps its old contents if Shardwise replaces it on the reader's node. They are
//   gone if another program removes the store, or if it is replaced from another node on NFS or
//   GPFS.
// - The files of a pattern are held open until the process has 4,096 open files, or half of what
//   `ulimit -n` allows. Further files are read too, but it is a FileError if one has been replaced.
//   So it is for a Zarr store among the matches of a pattern.
// - On NFS, the server may drop a file that another node has replaced.
//
// A read that fails on one rank is a FileError on every rank, and no output changes.
#pragma once

#include <memory>
#include <string_view>

#include <shardwise/array.hpp>
#include <shardwise/communicator.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

/// Local. Whether the values of `x` are still to be read from a file, a tile at a time.
[[nodiscard]] SHARDWISE_API bool is_streamed(const Array& x);

/// Lets reductions and writes of streamed arrays share their passes over the files.
///
///     sw::SharedPasses passes;
///     out.write("z", (x - sw::mean(x, 0)) / sw::stddev(x, 0));
///     passes.finish();  // Reads x twice, not three times.
///
/// While it lives, those calls of this thread only check their arguments. Their work is done once
/// its values are needed, with all other work that can go along. So every call that looks at the
/// values of such a result, `item` too, is Collective until `finish`.
class SHARDWISE_API SharedPasses {
 public:
  /// Local. Starts to put off the reductions and writes of this thread.
  SharedPasses();
  SharedPasses(const SharedPasses&) = delete;
  SharedPasses& operator=(const SharedPasses&) = delete;
  ~SharedPasses();

  /// Collective. Does the work that is left, unless another SharedPasses lies round this one.
  void finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// While it lives, one line shows how far each pass over a streamed array has come, with its rate
/// and the time left. Rank 0 draws it after half a second, if its standard error leads to a
/// terminal, and removes it at the end. Every call is Local.
class SHARDWISE_API Progress {
 public:
  /// Shows the progress on rank 0 of `comm`.
  explicit Progress(const Communicator& comm);

  /// For work of your own: `done` of `total` steps are finished, and `doing` is under way.
  void update(std::string_view doing, double done, double total);

 private:
  std::shared_ptr<void> painter_;
};

}  // namespace shardwise
