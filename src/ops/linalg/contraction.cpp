// The terms of a product have the batch's axes, then m, k and n. Placing them on the ranks settles
// the rest: which block of each operand a rank needs, and whether the ranks must add their results.
// Where a rank needs more of an operand than it holds, that comes in panels. With both operands on
// a grid of two dimensions, this is SUMMA.
#include "ops/linalg/contraction.hpp"

#include <algorithm>
#include <vector>

#include "collective/line.hpp"
#include "collective/pieces.hpp"
#include "collective/reduce.hpp"
#include "collective/reshard.hpp"
#include "comm/settings.hpp"
#include "core/dtype.hpp"
#include "core/tiling.hpp"
#include "ops/align.hpp"
#include "ops/linalg/local_product.hpp"
#include "ops/linalg/reproducible.hpp"

namespace shardwise::ops {
namespace {

using arrays::Distribution;
using arrays::Handle;
using graph::NodePtr;

/// An operand among the axes of the terms.
struct Factor {
  Factor(const Contraction& product, const Handle& operand, bool is_right) : x(operand) {
    for (int axis = 0; axis <= product.columns_axis(); ++axis) {
      const bool is_batch = axis < product.rows_axis();
      const bool is_broadcast = is_batch && x.shape[axis] != product.shape[axis];
      axes.push_back(is_broadcast ? -1 : is_right && !is_batch ? axis + 1 : axis);
    }
  }

  /// Its cuts of these axes of the terms.
  Distribution cuts(core::AxisMask among) const {
    return x.distribution.mapped([&](int axis) {
      return axes[axis] >= 0 && core::has_axis(among, axes[axis]) ? static_cast<int>(axes[axis])
                                                                  : -1;
    });
  }
  /// -1 if it has no such axis.
  int own_axis(std::int64_t of_terms) const {
    const auto* const found = std::ranges::find(axes, of_terms);
    return found == axes.end() ? -1 : static_cast<int>(found - axes.begin());
  }
  std::int64_t block_bytes(const Distribution& cut) const {
    return core::volume(cut.largest_block(x.shape)) * core::width_of(x.node->dtype);
  }

  /// Columns that are gathered travel as rows, which is how those of a transposed view lie.
  void transpose() {
    const int last = static_cast<int>(axes.size()) - 1;
    const auto swapped = [last](int axis) { return axis < last - 1 ? axis : 2 * last - 1 - axis; };
    x = {matrix_transpose(x.node), x.distribution.mapped(swapped), x.shape};
    wanted = wanted.mapped(swapped);
    std::swap(x.shape[last - 1], x.shape[last]);
    std::swap(axes[last - 1], axes[last]);
    is_transposed = true;
  }
  NodePtr upright(const NodePtr& part) const {
    return is_transposed ? matrix_transpose(part) : part;
  }

  Handle x;
  core::Dims axes;  ///< For each of its own, the terms' axis; -1 where it is broadcast.
  Distribution wanted;
  bool is_transposed = false;
};

/// Earlier cuts win a dimension of the grid: those of the batch, of the rows, of the columns.
Distribution placed_terms(const Contraction& product, const Factor& a, const Factor& b) {
  const int m = product.rows_axis();
  const core::AxisMask batch = core::axis_bit(m) - 1;
  Distribution terms = a.cuts(batch)
                           .completed_by(b.cuts(batch))
                           .completed_by(a.cuts(core::axis_bit(m)))
                           .completed_by(b.cuts(core::axis_bit(m + 2)));
  // A split batch axis of extent 1 is broadcast, and cut anew as in an elementwise operation.
  for (const Factor* each : {&a, &b}) {
    terms = terms.completed_by(each->x.distribution.only(batch).balanced(batch, product.shape));
  }
  return terms.completed_by(a.cuts(core::axis_bit(m + 1)))
      .completed_by(b.cuts(core::axis_bit(m + 1)));
}

/// Pieces of one axis of the terms. Each takes a run of every rank's part, so all ranks send at
/// once.
struct Panels {
  std::vector<core::Stride> runs_of(int panel) const {
    std::vector<core::Stride> runs;
    for (int part = 0; part < cut.parts(); ++part) {
      const Partition pieces = Partition::balanced(cut.count(part), count);
      const int piece = (panel + part) % count;  // So that the longer pieces spread evenly.
      if (pieces.count(piece) > 0)
        runs.push_back({cut.begin(part) + pieces.begin(piece), 1, pieces.count(piece)});
    }
    return runs;
  }

  int count = 1;
  std::int64_t axis = 0;
  Partition cut = Partition::balanced(0, 1);
};

/// Along the axis that most shrinks what a rank must gather. `whole` may not be taken apart.
Panels chosen_panels(const Factor& a, const Factor& b, const Distribution& terms, int whole) {
  Panels best;
  for (const Factor* each : {&a, &b}) {
    const Distribution& held = each->x.distribution;
    if (!held.is_split()) continue;
    // Smaller panels would save little memory, and make the products narrow.
    const std::int64_t allowed = std::max(static_cast<std::int64_t>(comm::settings().scratch / 4),
                                          each->block_bytes(held) / 4);
    const auto count = static_cast<int>(core::divide_up(each->block_bytes(each->wanted), allowed));
    if (count <= best.count || each->wanted.blocks() >= held.blocks()) continue;
    for (int axis = 0; axis < std::ssize(each->axes); ++axis) {
      const std::int64_t along = each->axes[axis];
      if (along < 0 || along == whole || terms.cuts(along)) continue;
      if (held.cuts(axis)) {
        best = {count, along, held.partition(axis)};
        break;
      }
      if (each->x.shape[axis] >= count)
        best = {count, along, Partition::balanced(each->x.shape[axis], 1)};
    }
  }
  return best;
}

/// This rank's block of the runs of an axis, side by side. Collective if it has to move.
NodePtr panel_of(const char* name, const Factor& factor, int axis,
                 const std::vector<core::Stride>& runs) {
  const Handle& x = factor.x;
  if (axis < 0) return x.node;
  collective::Assembly panel = {{}, x.shape, factor.wanted, x.node->dtype};
  core::Slice slice = core::resolve(name, {}, x.shape);
  core::Dims offset(x.shape.size(), 0);
  for (const core::Stride& run : runs) {
    slice[axis] = run;
    panel.parts.push_back({x, slice, offset});
    offset[axis] += run.count;
  }
  panel.shape[axis] = offset[axis];
  if (x.distribution.covers(factor.wanted)) return collective::assemble_here(panel);
  return collective::assemble(x.distribution.group(), comm::Call(name), [&] { return panel; });
}

void bring(const char* name, Factor& factor) {
  factor.x.node = moved(name, factor.x, factor.wanted);
  factor.x.distribution = factor.wanted;
}

/// This rank's sums, in the dtype that they are added up in.
NodePtr product_in_panels(const Contraction& product, Factor& a, Factor& b, const Panels& panels,
                          const core::Dims& shape) {
  for (Factor* each : {&a, &b}) {
    if (each->own_axis(panels.axis) < 0) bring(product.name, *each);
  }
  const int k = product.columns_axis();
  const DType dtype = summed_as(a.x.node->dtype);
  NodePtr c;
  // Under an agreement, so that a lack of memory or of the library is one error on every rank.
  comm::Group& group =
      (product.a.distribution.is_split() ? product.a : product.b).distribution.group();
  group.prepare(product.call(), [&] {
    c = graph::allocate(a.x.node->device, dtype, shape);
    graph::evaluate(a.x.node);
    graph::evaluate(b.x.node);
  });
  bool has_terms = false;
  for (int panel = 0; panel < panels.count; ++panel) {
    const std::vector<core::Stride> runs = panels.runs_of(panel);
    if (runs.empty()) continue;
    const NodePtr left = panel_of(product.name, a, a.own_axis(panels.axis), runs);
    const NodePtr right = b.upright(panel_of(product.name, b, b.own_axis(panels.axis), runs));
    group.prepare(product.call(), [&] {
      if (panels.axis == k)
        return local_product_into(c, left, right, std::exchange(has_terms, true));
      const int axis = std::min(static_cast<int>(panels.axis), k);
      const NodePtr part = local_product(left, right, dtype);
      std::int64_t at = 0;
      for (const core::Stride& run : runs) {
        graph::write(graph::slice(c, collective::band(shape, axis, run.start, run.count)),
                     graph::slice(part, collective::band(part->shape, axis, at, run.count)));
        at += run.count;
      }
    });
  }
  return c;
}

}  // namespace

comm::Call Contraction::call() const {
  comm::Call made(name);
  made.with("a", a.shape).with("b", b.shape).with("result", a.node->dtype);
  a.distribution.describe(made, "a's split axis", "a's partition");
  b.distribution.describe(made, "b's split axis", "b's partition");
  return made;
}

Handle contract(const Contraction& product) {
  const Distribution& left = product.a.distribution;
  const Distribution& right = product.b.distribution;
  const DType dtype = product.a.node->dtype;
  if (!left.is_split() && !right.is_split()) {
    return {local_product(product.a.node, product.b.node, dtype),
            left.layout() == Layout::local ? right : left, product.shape};
  }
  if (const NodePtr gram = gram_product(product))
    return {graph::cast(gram, dtype), left, product.shape};

  Factor a(product, product.a, false);
  Factor b(product, product.b, true);
  const Distribution terms = placed_terms(product, a, b);
  for (Factor* each : {&a, &b}) {
    check_operand(product.name, each->x, terms);
    each->wanted = terms.permuted(each->axes);
  }
  if (right.cuts(product.columns_axis()) && !b.wanted.cuts(product.columns_axis())) b.transpose();
  const int k = product.columns_axis();
  const Distribution result =
      terms.mapped([k](int axis) { return axis == k ? -1 : std::min(axis, k); });
  // A reproducible sum is rounded once, so it can be neither carried from panel to panel nor added
  // over the ranks afterwards.
  const bool is_exact = needs_reproducible_product(dtype);
  const Panels panels =
      is_exact && terms.cuts(k) ? Panels() : chosen_panels(a, b, terms, is_exact ? k : -1);

  NodePtr c;
  if (panels.count > 1) {
    c = product_in_panels(product, a, b, panels, result.box(product.shape).extent);
  } else {
    bring(product.name, a);
    bring(product.name, b);
  }
  const auto own = [&](DType as) {
    return c ? c : local_product(a.x.node, b.upright(b.x.node), as);
  };
  if (!terms.cuts(k)) {
    c = own(dtype);
  } else if (is_exact) {
    collective::along_axis(product.call(), a.x, k, [&](const collective::Line& line) {
      c = reproducible_product(a.x.node, b.upright(b.x.node), dtype, line.distribution());
    });
  } else {
    c = collective::reduce_over_ranks(
        terms.group(), product.call(), dtype == bool_ ? Op::logical_or : Op::sum,
        [&] { return own(summed_as(dtype)); }, terms.ranks_along(core::axis_bit(k)));
  }
  Handle summed = {graph::cast(c, dtype), result, product.shape};
  // In `x.T @ x` on a grid, the rows and the columns compete for one dimension. The loser gets the
  // one that cut the contracted axis, so that no block is held twice.
  const int lost = left.cuts(k - 1) && !result.cuts(k - 1) ? k - 1
                   : right.cuts(k) && !result.cuts(k)      ? k
                                                           : -1;
  if (lost < 0 || !terms.cuts(k)) return summed;
  const Distribution kept =
      terms.mapped([&](int axis) { return axis == k ? lost : std::min(axis, k); })
          .balanced(core::axis_bit(lost), product.shape);
  return {graph::evaluate(graph::copy(moved(product.name, summed, kept))), kept, product.shape};
}

}  // namespace shardwise::ops
