// Rearranging, joining and picking elements, and the numerics along an axis.

#include <shardwise/binding.hpp>

#include "topics.hpp"

namespace shardwise::python {
namespace {

void bind_rearranging(nb::module_& m) {
  define(m, "transpose",
         [](const Array& x, const std::vector<int>& axes) { return transpose(x, axes); });
  define(m, "expand_dims",
         [](const Array& x, const std::vector<int>& axes) { return expand_dims(x, axes); });
  define(m, "broadcast_to",
         [](const Array& x, const Extents& shape) { return broadcast_to(x, shape); });
  define(m, "reshape", [](const Array& x, const Extents& shape) { return reshape(x, shape); });
  define(m, "reshape_view",
         [](const Array& x, const Extents& shape) { return detail::reshape_view(x, shape); });
  define(m, "broadcast_arrays", broadcast_arrays);
  define(m, "meshgrid", meshgrid);
  define(m, "sliding_window_view", [](const Array& x, const Extents& window, const AxisList& axes) {
    return sliding_window_view(x, window, axes_of(axes));
  });
  define(m, "roll", roll);
  define(m, "tril", tril);
  define(m, "triu", triu);
}

void bind_joining(nb::module_& m) {
  define(m, "concat", concat);
  define(m, "stack", stack);
  define(m, "repeat", [](const Array& x, std::int64_t count, Maybe<int> axis) {
    return repeat(x, count, axis);
  });
  define(m, "repeat_each", [](const Array& x, const Array& counts, Maybe<int> axis) {
    return repeat(x, counts, axis);
  });
  define(m, "tile", [](const Array& x, const Extents& counts) { return tile(x, counts); });
  define(m, "pad",
         [](const Array& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& given,
            PadMode mode, const Scalar& value) {
           std::vector<PadWidth> widths;
           widths.reserve(given.size());
           for (const auto& [before, after] : given) widths.push_back({before, after});
           return pad(x, widths, {mode, value});
         });
}

void bind_picking(nb::module_& m) {
  define(m, "take", take);
  define(m, "take_along_axis", take_along_axis);
  define(m, "indexed", [](const Array& x, const Arrays& indices, int axis) {
    return indexed(x, indices, {axis});
  });
  define(m, "masked", masked);
  define(m, "compress", compress);
  define(m, "flatnonzero", flatnonzero);
  define(m, "nonzero", nonzero);
  define(m, "send_rows", send_rows);
}

void bind_numerics(nb::module_& m) {
  define(
      m, "diff",
      [](const Array& x, int n, int axis, const Maybe<Array>& before, const Maybe<Array>& after) {
        return diff(x, {n, axis, or_none(before), or_none(after)});
      });
  define(m, "cov",
         [](const Array& x, bool rowvar, double ddof, const Maybe<Array>& fweights,
            const Maybe<Array>& aweights) {
           return cov(x, {rowvar, ddof, or_none(fweights), or_none(aweights)});
         });
  define(m, "gradient", [](const Array& x, int axis, const Operand& spacing, int edge_order) {
    return gradient(x, axis, {spacing, edge_order});
  });
  define(m, "interp",
         [](const Array& x, const Array& xp, const Array& fp, const Maybe<Scalar>& left,
            const Maybe<Scalar>& right, Maybe<double> period) {
           return interp(x, xp, fp, {left, right, period});
         });
  define(m, "convolve", [](const Array& x, const Array& kernel, ConvolveMode mode, int axis) {
    return convolve(x, kernel, {mode, axis});
  });
}

}  // namespace

void bind_manipulation(nb::module_& m) {
  bind_rearranging(m);
  bind_joining(m);
  bind_picking(m);
  bind_numerics(m);
}

}  // namespace shardwise::python
