#include <numeric>
#include <optional>

#include "core/function_ref.hpp"
#include "graph/graph.hpp"
#include "graph/recipe.hpp"
#include "graph/regions.hpp"

namespace shardwise::graph {
namespace {

/// A view's strides, and its first element's offset, given those of the array under it.
struct Placement {
  core::Dims strides;
  std::int64_t offset = 0;
};

using Place = core::FunctionRef<Placement(const core::Dims& strides)>;

core::Dims stretched_strides(const core::Dims& shape, const core::Dims& strides, std::size_t ndim) {
  core::Dims stretched(ndim - strides.size(), 0);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    stretched.push_back(shape[axis] == 1 ? 0 : strides[axis]);
  }
  return stretched;
}

/// The view of `x`, taken as broadcast to `ndim` axes. Deferred work is repeated on its inputs'
/// views.
NodePtr placed(const Node& x, std::size_t ndim, const core::Dims& shape, Place place) {
  const Placement placement = place(stretched_strides(x.shape, x.strides, ndim));
  if (!x.recipe) {
    return over(x.buffer, x.data + placement.offset * core::width_of(x.dtype), x.device, x.dtype,
                shape, placement.strides);
  }
  auto node =
      std::make_shared<Node>(x.dtype, x.device, shape, dense_like(shape, placement.strides));
  node->recipe = std::make_unique<Recipe>(*x.recipe);
  Recipe& recipe = *node->recipe;
  recipe.computed_before = recipe.requested = false;
  if (recipe.opcode == program::Opcode::index) {
    const Placement index = place(stretched_strides(x.shape, recipe.index_strides, ndim));
    recipe.origin += index.offset;
    recipe.index_strides = index.strides;
  }
  for (NodePtr& input : recipe.inputs) {
    if (input) input = placed(*input, ndim, shape, place);
  }
  return node;
}

/// Storing first keeps several views of one result, such as a stencil's, from each repeating its
/// work. That is waste for a small part of a large array, or one that is made from nothing large.
bool stores_first(const Node& x, std::int64_t viewed) {
  if (!x.recipe || is_generated(x)) return false;
  if (x.bytes() < large_buffer_bytes) return true;
  return viewed > x.size() / 16 && !x.recipe->cost.large_buffers.empty();
}

NodePtr view_of(const NodePtr& x, const core::Dims& shape, Place place) {
  const auto lock = lock_graph();
  const std::int64_t viewed = core::volume(shape);
  if (viewed == 0) return allocate(x->device, x->dtype, shape);
  if (has_boundaries(*x) || stores_first(*x, viewed)) evaluate(x);
  return placed(*x, x->shape.size(), shape, place);
}

Placement sliced(const core::Slice& slice, const core::Dims& strides) {
  Placement placement;
  for (std::size_t axis = 0; axis < slice.size(); ++axis) {
    placement.offset += slice[axis].start * strides[axis];
    if (!slice[axis].dropped) placement.strides.push_back(slice[axis].step * strides[axis]);
  }
  return placement;
}

}  // namespace

NodePtr plain_slice(const Node& x, const core::Slice& slice) {
  return placed(x, x.shape.size(), core::sliced_extents(slice),
                [&](const core::Dims& strides) { return sliced(slice, strides); });
}

NodePtr plain_window(const Node& x, const core::Box& box) {
  return placed(x, x.shape.size(), box.extent, [&](const core::Dims& strides) {
    return Placement{strides, std::inner_product(strides.begin(), strides.end(), box.offset.begin(),
                                                 std::int64_t{0})};
  });
}

NodePtr slice(const NodePtr& x, const core::Slice& slice) {
  const auto lock = lock_graph();
  if (is_plain_concatenation(*x)) {
    if (const std::optional<core::Box> box = as_box(slice)) return window(x, *box);
  }
  return view_of(x, core::sliced_extents(slice),
                 [&](const core::Dims& strides) { return sliced(slice, strides); });
}

NodePtr slice(const NodePtr& x, const core::Box& box) {
  if (box.extent == x->shape) return x;
  return slice(x, core::slice_of(box));
}

NodePtr permute(const NodePtr& x, const core::Dims& axes) {
  const auto picked = [&](const core::Dims& dims) {
    core::Dims result;
    for (const std::int64_t axis : axes) result.push_back(axis < 0 ? 1 : dims[axis]);
    return result;
  };
  return view_of(x, picked(x->shape),
                 [&](const core::Dims& strides) { return Placement{picked(strides)}; });
}

NodePtr broadcast(const NodePtr& x, const core::Dims& shape) {
  if (shape == x->shape) return x;
  return view_of(x, shape, [&](const core::Dims& strides) {
    return Placement{stretched_strides(x->shape, strides, shape.size())};
  });
}

NodePtr reshape(const NodePtr& x, const core::Dims& shape) {
  if (shape == x->shape) return x;
  const NodePtr dense = contiguous(x);
  return over(dense->buffer, dense->data, x->device, x->dtype, shape, core::c_strides(shape));
}

bool is_contiguous(const Node& x) {
  std::int64_t expected = 1;
  bool dense = true;
  for (std::size_t axis = x.shape.size(); axis-- > 0;) {
    dense = dense && (x.shape[axis] == 1 || x.strides[axis] == expected);
    expected *= x.shape[axis];
  }
  return dense || expected == 0;
}

NodePtr contiguous(const NodePtr& x) { return evaluate(is_contiguous(*x) ? x : copy(x)); }

}  // namespace shardwise::graph
