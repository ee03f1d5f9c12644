// Computing what depends on concatenations, segment by segment.

#include "graph/regions.hpp"

#include <algorithm>
#include <deque>

#include "graph/capture.hpp"
#include "graph/pass.hpp"
#include "graph/recipe.hpp"

namespace shardwise::graph {
namespace {

// Boundaries along several axes multiply. Past this, one concatenation is stored first.
constexpr std::size_t most_segments = 256;

/// Calls `visit` on each node that the deferred `x` is made of.
template <class Visit>
void for_each_part(const Node& x, Visit visit) {
  for (const NodePtr& input : x.recipe->inputs) {
    if (input) visit(input);
  }
  if (!x.recipe->concatenation) return;
  for (const Tile& tile : x.recipe->concatenation->tiles) visit(tile.node);
}

/// A cost only bounds the boundaries: a part may have been stored since, or left out of a window.
Node* first_concatenation(Node& x) {
  if (!x.recipe || x.recipe->cost.boundaries == 0) return nullptr;
  if (x.recipe->concatenation) return &x;
  for (const NodePtr& input : x.recipe->inputs) {
    if (Node* found = input ? first_concatenation(*input) : nullptr) return found;
  }
  x.recipe->cost.boundaries = 0;
  return nullptr;
}

/// A Pass stores on its way what is wanted again, but a segment has only a part of that.
void store_reused_parts(const Node& x) {
  for_each_part(x, [](const NodePtr& part) {
    if (!part->recipe || is_generated(*part)) return;
    const Recipe& recipe = *part->recipe;
    const bool costly = recipe.concatenation || recipe.cost.nodes > cheap_nodes;
    if (recipe.requested || (recipe.computed_before && costly)) {
      evaluate(part);
    } else {
      store_reused_parts(*part);
    }
  });
}

/// Adds a pass for each segment of `value`, which fills that box of the target. False if they are
/// too many.
bool cut_at_boundaries(const Node& target, Node& value, const core::Box& box,
                       std::deque<Pass>& segments) {
  const std::size_t before = segments.size();
  std::deque<core::Box> left = {box};
  while (!left.empty()) {
    if (segments.size() - before == most_segments) return false;
    core::Box rest = left.back();
    left.pop_back();
    const core::Dims done = segments.emplace_back(target).store_segment(value, box.offset, rest);
    for (std::size_t axis = 0; axis < done.size(); ++axis) {
      if (done[axis] == rest.extent[axis]) continue;
      core::Box& beyond = left.emplace_back(rest);
      beyond.offset[axis] += done[axis];
      beyond.extent[axis] -= done[axis];
      rest.extent[axis] = done[axis];
    }
  }
  return true;
}

std::deque<Pass> segments_of(const Node& target, Node& value) {
  store_reused_parts(value);
  // A segment searches all tiles, and a concatenation that is stored by itself may have any number.
  const bool by_tiles = value.recipe->concatenation && value.shape == target.shape;
  std::deque<Pass> segments;
  for (std::size_t next = 0; next < (by_tiles ? value.recipe->concatenation->tiles.size() : 1);) {
    const Tile* tile = by_tiles ? &value.recipe->concatenation->tiles[next] : nullptr;
    Node& part = tile != nullptr ? *tile->node : value;
    const core::Box box =
        tile != nullptr ? core::Box{tile->offset, part.shape} : core::whole_box(target.shape);
    ++next;
    if (cut_at_boundaries(target, part, box, segments)) continue;
    // This frees nodes that the passes so far refer to.
    segments.clear();
    store_segments(*first_concatenation(part));
    next = 0;
  }
  return segments;
}

NodePtr room_for(const Node& x) {
  const auto buffer = make_buffer(x.device, x.bytes());
  return over(buffer, buffer->data(), x.device, x.dtype, x.shape, x.strides);
}

NodePtr with_patch_applied(const Node& x) {
  const Concatenation& patch = *x.recipe->concatenation;
  // What a trace takes for a constant must stay as it is.
  const Capture* capture = Capture::current();
  const bool in_place =
      is_unshared(patch.base) && (capture == nullptr || capture->varies(*patch.base));
  NodePtr target = in_place ? patch.base : room_for(x);
  if (!in_place) write(target, patch.base);
  write(slice(target, patch.part), patch.values);
  return target;
}

/// The input through which all boundaries of `x` come, if there is one.
const NodePtr* only_input_with_boundaries(const Node& x) {
  const NodePtr* only = nullptr;
  for (const NodePtr& input : x.recipe->inputs) {
    if (!input || !has_boundaries(*input)) continue;
    if (only != nullptr && *only != input) return nullptr;
    only = &input;
  }
  return only;
}

}  // namespace

bool has_boundaries(Node& x) { return first_concatenation(x) != nullptr; }

bool is_patched(const Node& x) {
  return x.recipe && x.recipe->concatenation && x.recipe->concatenation->base;
}

bool is_plain_concatenation(const Node& x) {
  return x.recipe && x.recipe->concatenation && !is_patched(x) &&
         std::ranges::all_of(x.recipe->concatenation->tiles, [](const Tile& tile) {
           return !tile.node->recipe || is_generated(*tile.node);
         });
}

void store_segments(Node& x) {
  NodePtr stored;
  if (is_patched(x)) {
    stored = with_patch_applied(x);
  } else {
    stored = room_for(x);
    if (x.size() > 0) {
      std::deque<Pass> segments = segments_of(*stored, x);
      Pass::run_together(segments);
    }
  }
  x.buffer = stored->buffer;
  x.data = stored->data;
  x.recipe.reset();
}

void store_for_reduction(const NodePtr& terms) {
  if (!has_boundaries(*terms)) return;
  // For `sum(p * q)`, storing a stencil `q` costs what storing the product does, and spares
  // computing `q` again at its next use.
  const Node* user = terms.get();
  while (const NodePtr* part = only_input_with_boundaries(*user)) {
    if ((*part)->bytes() > terms->bytes() || is_plain_concatenation(**part)) break;
    if (part->use_count() > std::ranges::count(user->recipe->inputs, *part)) {
      evaluate(*part);
      return;
    }
    user = part->get();
  }
  evaluate(terms);
}

void write_segments(const NodePtr& target, const NodePtr& value) {
  if (!is_patched(*value)) {
    std::deque<Pass> segments = segments_of(*target, *value);
    if (std::ranges::none_of(segments, &Pass::has_conflict)) {
      Pass::run_together(segments);
      if (value->recipe) value->recipe->computed_before = true;
      return;
    }
  }
  write(target, evaluate(value));
}

}  // namespace shardwise::graph
