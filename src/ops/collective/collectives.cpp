// The collective calls as primitives, with their derivative rules.
#include <algorithm>
#include <vector>

#include <shardwise/creation.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/error.hpp>
#include <shardwise/manipulation.hpp>

#include "array/handle.hpp"
#include "array/primitive.hpp"
#include "collective/collectives.hpp"
#include "collective/reshard.hpp"
#include "ops/align.hpp"
#include "ops/collective/blocks.hpp"
#include "ops/range_along.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

using arrays::Backward;
using arrays::Inputs;
using arrays::Replay;

/// `call(x)` as a primitive.
template <class Call, class Rule>
Array of_array(const char* name, Replay replay, const Array& x, Call call, Rule rule,
               const std::optional<arrays::Rooted>& rooted = arrays::not_rooted) {
  return arrays::primitive(
      name, replay, Inputs(&x, 1), [call](Inputs given) { return call(given[0]); }, std::move(rule),
      rooted);
}

/// The split array that `gather` or `all_gather` makes whole.
Array as_split(const Communicator& comm, const Array& x, const JoinOptions& options) {
  return x.layout() == Layout::split ? x : comm.join(x, options);
}

/// From the cotangent of `as_split`'s result.
Array before_joining(const Array& x, const Array& cotangent) {
  if (x.layout() == Layout::split) return cotangent;
  const Array shard = cotangent.local();
  return shard.ndim() == x.ndim() ? shard : squeeze(shard, cotangent.split_axis().value_or(0));
}

/// The cotangent of one of the pieces that were combined, from the whole of the result's.
Array before_combining(const Communicator& comm, Op op, const Array& piece,
                       const Array& cotangent) {
  if (op == Op::sum) return cotangent;
  const auto count = [&](const Array& where_true) {
    return comm.all_reduce(where_true.astype(int32)).astype(piece.dtype());
  };
  if (op == Op::prod) {
    const Array is_zero = piece == 0;
    const Array factor = where(is_zero, 1, piece);
    const Array other_zeros = count(is_zero) - is_zero;
    return where(other_zeros > 0, 0, cotangent * (comm.all_reduce(factor, Op::prod) / factor));
  }
  // Ties share alike.
  const Array chosen = (piece == comm.all_reduce(piece, op)) | isnan(piece);
  return where(chosen, cotangent / count(chosen), 0);
}

/// Zeros like `model`, on a rank that has no use for `unused`. An outer tape still reaches that
/// through them, so it makes the collective calls that the other ranks' tapes make.
Array zeros_in_place_of(const Array& unused, const Array& model) {
  if (!model.has_value()) return {};
  if (!unused.has_value()) return zeros_like(model);
  return arrays::primitive(
      "grad", Replay::captured, {unused, model}, [](Inputs given) { return zeros_like(given[1]); },
      [](const Backward& back) {
        return back.input == 0 ? zeros_in_place_of(back.cotangent, back.inputs[0]) : Array();
      });
}

/// Only the root's input was read.
Array for_root(const Communicator& comm, int root, const Array& input, const Array& cotangent) {
  return comm.rank() == root ? cotangent : zeros_in_place_of(cotangent, input);
}

/// Where both axes are one, the blocks go back the way they came.
Array blocks_returned(const Communicator& comm, const Backward& back, int axis,
                      const Partition& extents) {
  const int size = comm.size();
  std::vector<std::int64_t> counts(size);
  for (int from = 0; from < size; ++from) {
    counts[from] = Partition::balanced(extents.count(from), size).count(comm.rank());
  }
  const Partition received = Partition::from_counts(std::move(counts));
  const Partition sent = Partition::balanced(extents.count(comm.rank()), size);
  const auto block = [&](const Partition& blocks, int peer) {
    return ops::range_along(axis, blocks.begin(peer), blocks.count(peer));
  };
  Array returned = zeros_like(back.inputs[0]);
  for (int step = 0; step < size; ++step) {
    const Array outgoing = back.cotangent.slice(block(received, (comm.rank() + step) % size));
    returned.set(block(sent, (comm.rank() - step + size) % size), comm.shift(outgoing, step));
  }
  return returned;
}

/// `to` gives the new distribution, under the agreement.
template <class Choose>
Array redistributed(const Array& x, const Communicator& comm, Choose to) {
  if (stream::is_streamed(x) && stream::limits_of({&x, 1}).comm == comm)
    return stream::make_streamed(stream::own_source(x), to(arrays::peek("redistribute", x)));
  const auto call = [comm, to](const Array& given) {
    arrays::Distribution split;
    graph::NodePtr block =
        collective::assemble(comm::group_of(comm), comm::Call("redistribute"), [&] {
          const arrays::Handle& from = arrays::handle_of("redistribute", given);
          split = to(from);
          const bool gathers = !split.is_split() && from.distribution.layout() != Layout::local;
          ops::check_operand(
              "redistribute", from,
              gathers ? arrays::Distribution::split(comm, 0, Partition::balanced(0, comm.size()))
                      : split);
          return collective::Assembly{
              {{from}}, from.shape, split, from.node->dtype, collective::Storage::stored};
        });
    return arrays::make_array(std::move(block), std::move(split));
  };
  return of_array("redistribute", Replay::captured, x, call, arrays::unit_derivative);
}

}  // namespace

Array Communicator::scatter(const Array& whole, const ScatterOptions& options) const {
  const Communicator comm = *this;
  const auto rule = [comm, root = options.root](const Backward& back) {
    const bool is_whole = back.result.layout() == Layout::local;
    return for_root(comm, root, back.inputs[0],
                    is_whole ? back.cotangent : comm.gather(back.cotangent, {.root = root}));
  };
  return of_array("scatter", Replay::repeated, ops::own_piece(comm, whole),
                  [=](const Array& x) { return collective::scatter(comm, x, options); }, rule,
                  {{comm, false}});
}

Array Communicator::bcast(const Array& whole, const RootOptions& options) const {
  const Communicator comm = *this;
  const auto rule = [=](const Backward& back) {
    return for_root(comm, options.root, back.inputs[0], back.cotangent);
  };
  return of_array("bcast", Replay::repeated, ops::own_piece(comm, whole),
                  [=](const Array& x) { return collective::bcast(comm, x, options); }, rule,
                  {{comm, false}});
}

Array Communicator::gather(const Array& x, const GatherOptions& options) const {
  const Communicator comm = *this;
  const auto rule = [=](const Backward& back) {
    const Array split = as_split(comm, back.inputs[0], {options.axis, options.stack});
    const ScatterOptions cut{.root = options.root, .split = split.split()};
    return before_joining(back.inputs[0], comm.scatter(back.cotangent, cut));
  };
  return of_array("gather", Replay::captured, ops::own_piece(comm, x),
                  [=](const Array& given) { return collective::gather(comm, given, options); },
                  rule, {{comm, true}});
}

Array Communicator::all_gather(const Array& x, const JoinOptions& options) const {
  const Communicator comm = *this;
  const auto rule = [=](const Backward& back) {
    const Array& input = back.inputs[0];
    if (input.layout() == Layout::split) return back.cotangent;
    const Array split = comm.join(input, options);
    const int axis = split.split_axis().value_or(0);
    const Array part = back.cotangent.slice(
        ops::range_along(axis, split.local_offset()[axis], split.local_shape()[axis]));
    return options.stack ? squeeze(part, axis) : part;
  };
  return of_array(
      "all_gather", Replay::captured, ops::own_piece(comm, x),
      [=](const Array& given) { return collective::all_gather(comm, given, options); }, rule);
}

Array Communicator::join(const Array& piece, const JoinOptions& options) const {
  const Communicator comm = *this;
  return of_array(
      "join", Replay::captured, ops::own_piece(comm, piece),
      [=](const Array& x) { return collective::join(comm, x, options); },
      [](const Backward& back) { return before_joining(back.inputs[0], back.cotangent); });
}

Array Communicator::all_reduce(const Array& piece, Op op) const {
  const Communicator comm = *this;
  return of_array(
      "all_reduce", Replay::captured, ops::own_piece(comm, piece),
      [=](const Array& x) { return collective::all_reduce(comm, x, op); },
      [=](const Backward& back) {
        return before_combining(comm, op, back.inputs[0], back.cotangent);
      });
}

Array Communicator::reduce(const Array& piece, Op op, const RootOptions& options) const {
  const Communicator comm = *this;
  const auto rule = [=](const Backward& back) {
    if (op == Op::logical_and || op == Op::logical_or) return Array();
    return before_combining(comm, op, back.inputs[0], comm.bcast(back.cotangent, options));
  };
  return of_array("reduce", Replay::repeated, ops::own_piece(comm, piece),
                  [=](const Array& x) { return collective::reduce(comm, x, op, options); }, rule,
                  {{comm, true}});
}

Array Communicator::reduce_scatter(const Array& piece, Op op,
                                   const RedistributeOptions& options) const {
  const Communicator comm = *this;
  return of_array(
      "reduce_scatter", Replay::captured, ops::own_piece(comm, piece),
      [=](const Array& x) { return collective::reduce_scatter(comm, x, op, options); },
      [=](const Backward& back) {
        return before_combining(comm, op, back.inputs[0], comm.all_gather(back.cotangent));
      });
}

Array Communicator::all_to_all(const Array& piece, const AllToAllOptions& options) const {
  const Communicator comm = *this;
  const auto rule = [=](const Backward& back) {
    const int cut = core::resolve_axis("all_to_all", options.split_axis, back.result.ndim());
    const int joined = core::resolve_axis("all_to_all", options.join_axis, back.result.ndim());
    const Partition extents = comm.join(back.inputs[0], {.axis = joined}).partition();
    if (cut == joined) return blocks_returned(comm, back, cut, extents);
    const Array whole = comm.join(back.cotangent, {.axis = cut});
    return redistribute(whole, {joined, extents}).local();
  };
  return of_array(
      "all_to_all", Replay::captured, ops::own_piece(comm, piece),
      [=](const Array& x) { return collective::all_to_all(comm, x, options); }, rule);
}

Array Communicator::scan(const Array& piece, Op op, const ScanOptions& options) const {
  const Communicator comm = *this;
  // A scan from the last rank down, by doubling.
  const auto of_sum = [=](const Backward& back) {
    const auto from_above = [&](const Array& x, int by) { return comm.shift(x, -by, {false}); };
    Array total = options.exclusive ? from_above(back.cotangent, 1) : back.cotangent;
    for (int by = 1; by < comm.size(); by *= 2) total = total + from_above(total, by);
    return total;
  };
  return of_array(
      op == Op::sum ? "scan" : "scan by another Op than sum", Replay::repeated,
      ops::own_piece(comm, piece),
      [=](const Array& x) { return collective::scan(comm, x, op, options); },
      op == Op::sum ? arrays::Derivative(of_sum) : arrays::no_derivative);
}

Array Communicator::shift(const Array& piece, int offset, const ShiftOptions& options) const {
  const Communicator comm = *this;
  const auto rule = [=](const Backward& back) {
    const int by =
        options.periodic ? offset % comm.size() : std::clamp(offset, -comm.size(), comm.size());
    const Array returned = comm.shift(back.cotangent, -by, options);
    const bool was_sent =
        options.periodic || (comm.rank() + by >= 0 && comm.rank() + by < comm.size());
    return was_sent ? returned : zeros_in_place_of(returned, back.inputs[0]);
  };
  return of_array(
      "shift", Replay::captured, ops::own_piece(comm, piece),
      [=](const Array& x) { return collective::shift(comm, x, offset, options); }, rule);
}

void Communicator::send(const Array& x, int to, const MessageOptions& options) const {
  const Communicator comm = *this;
  if (arrays::is_recording()) arrays::handle_of("send", x);  // No cotangent would come back.
  const auto call = [=](const Array& given) {
    collective::send(comm, given, to, options);
    return Array();
  };
  of_array("send", Replay::never, x, call, arrays::zero_derivative);
}

Array Communicator::recv(int from, const MessageOptions& options) const {
  const Communicator comm = *this;
  return arrays::primitive(
      "recv", Replay::never, Inputs(),
      [=](Inputs) { return collective::recv(comm, from, options); }, arrays::zero_derivative);
}

Array Grid::join(const Array& piece, const std::vector<int>& axes) const {
  return of_array(
      "join", Replay::captured, ops::own_piece(comm(), piece),
      [grid = *this, axes](const Array& x) { return collective::join(grid, x, axes); },
      [](const Backward& back) { return back.cotangent.local(); });
}

Array redistribute(const Array& x, const RedistributeOptions& options) {
  if (!arrays::peek("redistribute", x).distribution.is_split()) {
    throw ArgumentError(
        "redistribute: the array is not split; make a split one by scatter or join");
  }
  return redistributed(x, x.communicator(), [options](const arrays::Handle& from) {
    const arrays::Distribution& own = from.distribution;
    if (options.axis) {
      return arrays::Distribution::split("redistribute", own.communicator(), *options.axis,
                                         options.partition, from.shape);
    }
    if (!options.partition) return own.balanced(own.axes(), from.shape);
    const Split now = own.to_split();
    return arrays::Distribution::split(
        "redistribute", Split(now.grid(), now.axes(), {*options.partition}), from.shape);
  });
}

Array redistribute(const Array& x, const Split& to) {
  return redistributed(x, to.comm(), [to](const arrays::Handle& from) {
    return arrays::Distribution::split("redistribute", to, from.shape);
  });
}

}  // namespace shardwise
