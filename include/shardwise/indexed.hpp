// Reading, changing, summing and sending the entries that arrays of integers name.
//
// Any argument may be split, in any way, and the call is then Collective. An array that differs
// from rank to rank becomes a split one with `Communicator::join`. An index or a label out of range
// is an ArgumentError on every rank, and nothing has changed then. An array that shares its memory
// with no other is changed in place, and keeps its split. For arrays on a GPU, the indices that
// travel are grouped by their owner on the host.
//
// **Rounding.** No atomic additions are used, so a run repeats to the bit. At another rank count,
// sums may round differently. In reproducible mode the CPU adds in the order of the indices, as
// NumPy does, at any rank count. A GPU adds 64 or more values for one place in a tree, so its sums
// may differ from the CPU's.
#pragma once

#include <cstdint>
#include <vector>

#include <shardwise/array.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

/// Chooses the axis that is indexed.
struct IndexOptions {
  int axis = 0;  ///< Where the first array of indices applies. The others follow, an axis each.
};

/// NumPy's `x[i, j]`, or with `{.axis = 1}` its `x[:, i, j]`. The indices broadcast, and their
/// shape takes the place of their axes. Negative ones count from the end. It is split, and
/// communicates, as `take` does, after the indexed axes have become one as in `reshape`.
[[nodiscard]] SHARDWISE_API Array indexed(const Array& x, const std::vector<Array>& indices,
                                          const IndexOptions& options = {});
/// NumPy's `x[i, j] = value`, where the value is cast and broadcast. Of several values for one
/// place, the last stays. Each value is sent to the rank that owns its place.
SHARDWISE_API void set_indexed(Array& x, const std::vector<Array>& indices, const Operand& value,
                               const IndexOptions& options = {});
/// NumPy's `add.at`: every value is added to its place, also where places repeat. Values of a
/// higher kind than `x`, such as floats for integers, are refused. If `x` is not split, or has at
/// most twice a rank's share of the indices, this takes one all-reduce of `x`. Otherwise each value
/// goes to its owner, in rounds of bounded size.
SHARDWISE_API void add_at(Array& x, const std::vector<Array>& indices, const Operand& value,
                          const IndexOptions& options = {});
/// NumPy's `minimum.at` and `maximum.at`, which work as `add_at` does. NaN wins. They take no
/// complex numbers, and have no derivative.
SHARDWISE_API void minimum_at(Array& x, const std::vector<Array>& indices, const Operand& value,
                              const IndexOptions& options = {});
SHARDWISE_API void maximum_at(Array& x, const std::vector<Array>& indices, const Operand& value,
                              const IndexOptions& options = {});

/// The options of `bincount`.
struct BincountOptions {
  Array weights = {};  ///< They have the shape of `x`, and the result is then their float64 sums.
  std::int64_t minlength = 0;  ///< The result has at least this many entries.
};
/// How often 0, 1, 2 and so on occur in a 1-d array. The result is not split, and takes one
/// all-reduce. `jit` refuses it, since its shape depends on values; count with `group_sum` of ones
/// there.
[[nodiscard]] SHARDWISE_API Array bincount(const Array& x, const BincountOptions& options = {});

/// For each of `groups` groups, the sum of the entries of an axis that `labels` puts in it. There
/// is one label, from 0 to `groups - 1`, for each entry. The groups' axis is not split, and the
/// others stay as they are. It takes one all-reduce of the result. Floats are summed in float64,
/// and the dtype is that of `sum`.
[[nodiscard]] SHARDWISE_API Array group_sum(const Array& x, const Array& labels,
                                            std::int64_t groups, const IndexOptions& options = {});
/// The same for the mean, which is NaN for a group without entries. It takes two all-reduces.
[[nodiscard]] SHARDWISE_API Array group_mean(const Array& x, const Array& labels,
                                             std::int64_t groups, const IndexOptions& options = {});

/// Sends row `i` of each array to rank `ranks[i]`, where `ranks` is split and 1-d. The results are
/// split on axis 0, in shards of whatever size. Rows that reach one rank keep their order. `jit`
/// refuses it.
[[nodiscard]] SHARDWISE_API std::vector<Array> send_rows(const Array& ranks,
                                                         const std::vector<Array>& arrays);

}  // namespace shardwise
