// Rearranging, joining and picking elements, with NumPy 2's meanings.
//
// On arrays that are not split, every call is Local. A Collective call sends only the elements
// whose owner changes, unless it says otherwise. A result that is called balanced is cut as by
// `numpy.array_split`. The time of `pad`, `concatenate` and `stack` is linear in the size of the
// result and in the number of pieces.
//
// The functions that reorder, add or drop axes move no element, and the split goes with its axis.
// Those that pick by indices or masks are Collective if an argument is split.
//
// A rank whose arguments are wrong takes the error to the others. If the call sends nothing, they
// throw it in their next collective call.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include <shardwise/array.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

// ---- Axes

/// Matched. Reverses the axes.
[[nodiscard]] SHARDWISE_API Array transpose(const Array& x);
/// Matched. Axis `i` of the result is axis `axes[i]` of `x`.
[[nodiscard]] SHARDWISE_API Array transpose(const Array& x, const std::vector<int>& axes);
/// Matched. The axes `source` take the places `destination`; the others keep their order.
[[nodiscard]] SHARDWISE_API Array moveaxis(const Array& x, const Axes& source,
                                           const Axes& destination);
/// Matched. Exchanges two axes.
[[nodiscard]] SHARDWISE_API Array swapaxes(const Array& x, int a, int b);
/// Matched. Inserts axes of extent 1, which are `axes` of the result.
[[nodiscard]] SHARDWISE_API Array expand_dims(const Array& x, const Axes& axes);
/// Matched. Drops these axes of extent 1, or all such. Dropping the split axis is Collective: its
/// one entry goes to every rank, and the result is local.
[[nodiscard]] SHARDWISE_API Array squeeze(const Array& x, const Axes& axes = {});
/// Matched. Stretches `x` to that shape. Stretching the split axis is Collective: its one entry
/// goes to every rank, and the result is balanced.
[[nodiscard]] SHARDWISE_API Array broadcast_to(const Array& x, const Shape& shape);
/// Matched. Each array, stretched to the shape of them all.
[[nodiscard]] SHARDWISE_API std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays);
/// The shape to which all these broadcast.
[[nodiscard]] SHARDWISE_API Shape broadcast_shapes(const std::vector<Shape>& shapes);
/// The array API's name for `transpose`.
[[nodiscard]] inline Array permute_dims(const Array& x, const std::vector<int>& axes) {
  return transpose(x, axes);
}

/// The order of the axes of `meshgrid`: Cartesian (`xy`), or that of a matrix (`ij`).
enum class Indexing : int { xy, ij };
/// Matched. For each vector, an array with an axis for each vector, which varies along its own
/// alone. With `xy` the first two axes change places.
[[nodiscard]] SHARDWISE_API std::vector<Array> meshgrid(const std::vector<Array>& vectors,
                                                        Indexing indexing = Indexing::xy);
/// All windows of that shape along these axes, or along all. The places in a window become the last
/// axes. A window lies on the rank of its first entry. Along a split axis the call is Collective,
/// and sends the entries that windows reach beyond a border.
///
/// The windows share the memory of `x`, or of one copy if `x` is borrowed or they cross ranks.
/// `median` and `quantile` gather them a slab at a time, but `matmul`, `sort` and `reshape` copy
/// them all. Changing the windows changes a copy.
[[nodiscard]] SHARDWISE_API Array sliding_window_view(const Array& x, const Shape& window,
                                                      const Axes& axes = {});

// ---- Rearranging

/// The extents that `reshape` is asked for. One may be -1, for whatever is left.
class NewShape {
 public:
  NewShape() = default;
  NewShape(std::initializer_list<Index> extents) : extents_(extents.begin(), extents.end()) {}
  NewShape(const std::vector<std::int64_t>& extents) : extents_(extents) {}
  NewShape(const Shape& shape) : extents_(shape.begin(), shape.end()) {}

  const std::vector<std::int64_t>& extents() const { return extents_; }

 private:
  std::vector<std::int64_t> extents_;
};

/// The same elements in C order, in another shape. It is Matched where every shard is a whole slab
/// of the result. Otherwise it is Collective, and the result is balanced along the first fitting
/// axis that has an entry for every rank.
[[nodiscard]] SHARDWISE_API Array reshape(const Array& x, const NewShape& shape);
/// `reshape(x, {-1})`.
[[nodiscard]] SHARDWISE_API Array ravel(const Array& x);
/// Reverses these axes. It is Matched, or Collective along the split axis, where each rank keeps
/// its count.
[[nodiscard]] SHARDWISE_API Array flip(const Array& x, const Axes& axes = {});
/// Moves elements `shift` places up an axis, and those that fall off to its start. Without an axis,
/// they move through the flattened array. The result is split like `x`. It is Matched, or
/// Collective along the split axis.
[[nodiscard]] SHARDWISE_API Array roll(const Array& x, std::int64_t shift,
                                       std::optional<int> axis = {});
/// Matched. `tril` puts zeros above a diagonal of the last two axes, and `triu` puts them below it.
/// That diagonal lies `k` above the main one.
[[nodiscard]] SHARDWISE_API Array tril(const Array& x, std::int64_t k = 0);
[[nodiscard]] SHARDWISE_API Array triu(const Array& x, std::int64_t k = 0);

// ---- Joining and extending

/// Joins arrays along an axis. The result is split like the first split array, and is balanced if
/// that is split along `axis`. It is Collective if a split array must move, and otherwise Matched.
[[nodiscard]] SHARDWISE_API Array concatenate(const std::vector<Array>& arrays, int axis = 0);
/// `concatenate` of arrays of one shape, along a new axis.
[[nodiscard]] SHARDWISE_API Array stack(const std::vector<Array>& arrays, int axis = 0);
/// The array API's `concatenate`. Without an axis, the arrays are flattened.
[[nodiscard]] SHARDWISE_API Array concat(const std::vector<Array>& arrays,
                                         std::optional<int> axis = 0);
/// The entries of an axis, each as an array. Those of a split axis are local.
[[nodiscard]] SHARDWISE_API std::vector<Array> unstack(const Array& x, int axis = 0);
/// Repeats each entry of an axis, or of the flattened array, that many times. If a split axis
/// grows, the call is Collective and the result is balanced.
[[nodiscard]] SHARDWISE_API Array repeat(const Array& x, std::int64_t count,
                                         std::optional<int> axis = {});
/// The same with a count for each entry, which `jit` refuses.
[[nodiscard]] SHARDWISE_API Array repeat(const Array& x, const Array& counts,
                                         std::optional<int> axis = {});
/// Repeats the whole array that many times along each of the last axes. It is split as in `repeat`.
[[nodiscard]] SHARDWISE_API Array tile(const Array& x, const Shape& counts);

/// What `pad` fills the new entries with, as in `numpy.pad`.
enum class PadMode : int { constant, edge, wrap, reflect, symmetric };
/// How many entries `pad` adds at each end of an axis.
struct PadWidth {
  std::int64_t before = 0;
  std::int64_t after = 0;
};
/// The options of `pad`.
struct PadOptions {
  PadMode mode = PadMode::constant;
  Scalar constant_values = 0;  ///< The one value for all sides, in the mode `constant`.
};
/// Extends the axes at both ends. `widths` has one entry for each axis, or one for all, as in
/// `pad(x, {{1, 1}, {0, 2}}, {.mode = PadMode::edge})`. It is Matched, but padding the split axis
/// is Collective, and the result is then balanced.
[[nodiscard]] SHARDWISE_API Array pad(const Array& x, const std::vector<PadWidth>& widths,
                                      const PadOptions& options = {});
[[nodiscard]] SHARDWISE_API Array pad(const Array& x, std::int64_t width,
                                      const PadOptions& options = {});

/// The options of `diff`.
struct DiffOptions {
  int n = 1;  ///< How many times the difference is taken.
  int axis = -1;
  Array prepend = {};  ///< It is joined to the start of `x` first. A 0-d one is broadcast.
  Array append = {};   ///< It is joined to the end of `x` in the same way.
};
/// Each element less the one before it, split as `x[1:]` is. It is Matched, or Collective along the
/// split axis, where it sends one row at each border for each order.
[[nodiscard]] SHARDWISE_API Array diff(const Array& x, const DiffOptions& options = {});

// ---- Picking by indices and masks

/// The entries `indices` of an axis, or of the flattened array. Negative indices count from the
/// end, and one out of range is an ArgumentError.
///
/// Along the split axis, each index goes to its owner and each entry comes back, in rounds of
/// bounded size, and the result is balanced. On a GPU, those indices are grouped by their owner on
/// the host. Along another axis the split stays, and every rank needs all the indices. If `x` is
/// not split, the result is split as the indices are, and only their least and greatest are sent.
///
/// The derivative adds in a fixed order, without atomics, so a run repeats to the bit. Where an
/// index comes more than once, the rounding may differ at another rank count, in reproducible mode
/// too. A GPU adds 64 or more repeats of an index in a tree, so it may round differently from the
/// CPU.
[[nodiscard]] SHARDWISE_API Array take(const Array& x, const Array& indices,
                                       std::optional<int> axis = {});
/// For each line of `x` along `axis`, the entries that the same line of `indices` names. The other
/// axes broadcast. Along the split axis it communicates as `take` does. Along another, it sends the
/// least and the greatest of split indices.
[[nodiscard]] SHARDWISE_API Array take_along_axis(const Array& x, const Array& indices,
                                                  int axis = -1);
/// NumPy's `x[mask]`. `mask` holds bools and has the shape of the leading axes, which become one as
/// in `reshape`. Elements of an array that is split along axis 0 stay on their ranks, so shards may
/// turn uneven, and only their counts are sent.
[[nodiscard]] SHARDWISE_API Array masked(const Array& x, const Array& mask);
/// `x[mask] = value`, which is cast, and broadcast to the shape of `masked(x, mask)`.
SHARDWISE_API void set_masked(Array& x, const Array& mask, const Operand& value);
/// The entries of an axis, or of the flattened array, where a 1-d `condition` of that length is not
/// zero. They stay on their ranks.
[[nodiscard]] SHARDWISE_API Array compress(const Array& condition, const Array& x,
                                           std::optional<int> axis = {});
/// The int64 places, in the flattened array, of the elements that are not zero. They are split as
/// in `masked`.
[[nodiscard]] SHARDWISE_API Array flatnonzero(const Array& x);
/// The same places, as one array of indices for each axis.
[[nodiscard]] SHARDWISE_API std::vector<Array> nonzero(const Array& x);

}  // namespace shardwise
