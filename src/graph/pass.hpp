#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "graph/capture.hpp"
#include "graph/graph.hpp"
#include "program/program.hpp"

namespace shardwise::graph {

/// One walk over memory: deferred nodes fused into a program, with the stores and reductions that
/// end it. The caller holds the graph's lock, and keeps the nodes alive until `run` returns.
class Pass {
 public:
  /// Walks the positions of `model` in its memory order, reducing over those of its axes.
  explicit Pass(const Node& model, core::AxisMask reduced = 0);

  /// The program's value for `x`, which broadcasts to the model's shape.
  int value_of(Node& x);
  int cast(int value, DType dtype);
  int apply(program::Operation operation, int value);

  /// Has `run` store the deferred node `x`, whose value this is. It goes over an input that nothing
  /// else can read any more, if there is one.
  void keep(Node& x, int value);
  void store(int value, const Node& target);
  /// Makes this a pass that stores `value`, which begins at `corner` of the model, to one segment
  /// of the model: `box`, cut short at the first boundary along each axis. Gives its extents.
  core::Dims store_segment(Node& value, const core::Dims& corner, const core::Box& box);
  /// An operand for a reduction's result. `out` has the model's shape, with the reduced axes at
  /// extent 1. `part` is 0 or 1 for one half of each complex number, or -1.
  int output(const Node& out, int part, double divisor);
  void reduce(const program::Reduction& reduction) { program_.reductions.push_back(reduction); }

  /// Whether storing all of the model could change an element that is loaded at another position.
  bool has_conflict() const;
  void run();
  /// For the segments of one model.
  static void run_together(std::deque<Pass>& segments);

 private:
  struct Seen {
    Node* node;
    int value;
    int tile;
  };
  struct Kept {
    Node* node;
    int value;
    bool is_needed;  ///< Otherwise it stays deferred if memory is short.
    std::shared_ptr<Buffer> buffer = nullptr;
  };

  int lower(Node& x, bool under_kept);
  int lower(const NodePtr& input, bool under_kept);
  int lower_unseen(Node& x, bool under_kept);
  int lower_recipe(Node& x, bool under_kept);
  int lower_tile(const Node& x);
  int load(const Node& x);
  std::int64_t offset_in(const core::Dims& shape, const core::Dims& strides) const;
  std::byte* first_element(const Node& x) const;
  core::SmallVector<const Node*, 4> spent_inputs() const;
  void find_room_for_kept();
  void log(int batch);
  void finish();
  int emit(const program::Instruction& instruction);
  core::Dims walked_strides(const core::Dims& shape, const core::Dims& strides) const;
  /// `buffer` holds the operand, unless it has no memory.
  int add_operand(const program::Operand& operand, const core::Dims& walked,
                  const std::shared_ptr<Buffer>& buffer = nullptr, bool writes = false);
  bool is_at(int operand, const Node& x, const std::byte* data) const;
  bool has_strides(int operand, const core::Dims& walked) const;

  const Node& model_;
  core::Dims order_;
  program::Program program_;
  program::Launch launch_;
  core::SmallVector<Seen, 16> seen_;
  core::SmallVector<const Node*, 4> on_loan_;
  std::vector<Kept> kept_;

  // Of a segment.
  core::Dims origin_;  ///< Its corner, within the tile that is being lowered. Otherwise empty.
  core::Dims extents_;
  int tile_ = 0;  ///< A number for that tile, since a node has other values in each.
  int tiles_ = 0;

  // For the log, if there is one.
  Capture* capture_ = Capture::current();
  std::vector<Access> accesses_;
  std::vector<int> numbers_;
};

}  // namespace shardwise::graph
