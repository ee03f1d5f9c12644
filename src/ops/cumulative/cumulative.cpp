#include <algorithm>
#include <memory>
#include <vector>

#include <shardwise/cumulative.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/manipulation.hpp>

#include "array/primitive.hpp"
#include "backend/scan/scan.hpp"
#include "comm/transfers.hpp"
#include "graph/perform.hpp"
#include "ops/order/ranks.hpp"
#include "ops/shape/arguments.hpp"

namespace shardwise {
namespace {

namespace scan = backend::scan;

/// One of the few dtypes that the back ends scan, from which a cast gives the result.
DType scanned_type(DType dtype) {
  if (!core::is_inexact(dtype)) return dtype == uint64 ? uint64 : int64;
  return core::is_half(dtype) ? float32 : dtype;
}

/// One rank's part of a scan.
class LocalScan {
 public:
  LocalScan(const graph::NodePtr& x, int axis, bool multiplies)
      : operation_{scanned_type(x->dtype), multiplies}, shape_(x->shape), axis_(axis) {
    job_.outer = job_.inner = 1;
    job_.length = shape_[axis];
    for (int i = 0; i < static_cast<int>(shape_.size()); ++i) {
      if (i != axis) (i < axis ? job_.outer : job_.inner) *= shape_[i];
    }
    in_ = graph::cast(x, operation_.dtype);
    as_rows_ = scan::prefers_rows(x->device, job_);
    if (as_rows_) {
      in_ = ops::as_rows(in_, core::axis_bit(axis));
      job_.outer *= std::exchange(job_.inner, 1);
    }
    in_ = graph::contiguous(in_);
  }

  scan::Operation operation() const { return operation_; }
  std::int64_t lanes() const { return job_.outer * job_.inner; }
  std::int64_t total_words() const { return lanes() * scan::total_bytes(operation_) / 8; }

  /// Leaves `host` as it is if there are no elements.
  void read_totals(void* host) const {
    if (in_->size() == 0) return;
    const graph::NodePtr totals = graph::allocate(in_->device, uint64, {total_words()});
    run(nullptr, totals, true);
    graph::read(totals, host);
  }

  /// `starts` may be null.
  graph::NodePtr result(const graph::NodePtr& starts) const {
    const graph::NodePtr out = graph::allocate(in_->device, in_->dtype, in_->shape);
    if (in_->size() > 0) run(starts, out, false);
    return as_rows_ ? ops::from_rows(out, shape_, axis_) : out;
  }

 private:
  void run(const graph::NodePtr& starts, const graph::NodePtr& out, bool only_totals) const {
    const Device device = in_->device;
    const graph::NodePtr scratch =
        graph::allocate(device, uint64, {scan::scratch_words(device, operation_, job_)});
    graph::perform({in_, starts ? starts : in_}, {out, scratch},
                   [device, only_totals, operation = operation_, extents = job_,
                    has_starts = starts != nullptr](graph::Addresses at) {
                     scan::Job job = extents;
                     job.in = at[0];
                     job.starts = has_starts ? at[1] : nullptr;
                     (only_totals ? job.totals : job.out) = at[2];
                     job.scratch = static_cast<scan::u64*>(at[3]);
                     scan::run(device, operation, job);
                   });
  }

  scan::Operation operation_;
  core::Dims shape_;
  int axis_;
  scan::Job job_{};
  bool as_rows_ = false;
  graph::NodePtr in_;
};

/// The totals of the lanes, on the host.
struct Totals {
  std::vector<std::uint64_t> through;  ///< Of some lower ranks and this one.
  std::vector<std::uint64_t> before;   ///< Of those lower ranks alone.
  std::vector<std::uint64_t> arriving;
};

/// Each round doubles how many lower ranks are covered.
void pass_totals_up(comm::Group& group, const LocalScan& own, Totals& totals) {
  const std::size_t bytes = totals.through.size() * sizeof(std::uint64_t);
  comm::Transfers transfers(group);
  for (int gap = 1; gap < group.size(); gap *= 2) {
    const bool receives = group.rank() >= gap;
    if (receives) transfers.receive(group.rank() - gap, totals.arriving.data(), bytes);
    if (group.rank() + gap < group.size()) {
      transfers.send(group.rank() + gap, totals.through.data(), bytes);
    }
    transfers.wait();
    if (!receives) continue;
    scan::prepend(own.operation(), totals.arriving.data(), totals.through.data(), own.lanes());
    scan::prepend(own.operation(), totals.arriving.data(), totals.before.data(), own.lanes());
  }
}

graph::NodePtr scan_over_ranks(const char* name, const arrays::Handle& x, bool multiplies) {
  comm::Group& group = comm::group_of(x.distribution.communicator());
  const comm::Call call = ops::call_on(name, x);
  std::unique_ptr<LocalScan> own;
  const auto totals = std::make_shared<Totals>();
  group.prepare(call, [&] {
    own = std::make_unique<LocalScan>(x.node, x.distribution.axis(), multiplies);
    if (group.size() == 1) return;
    totals->before.resize(own->total_words());
    scan::fill_neutral(own->operation(), totals->before.data(), own->lanes());
    totals->through = totals->arriving = totals->before;
    if (group.rank() + 1 < group.size()) own->read_totals(totals->through.data());
  });
  try {
    group.move_data([&] { pass_totals_up(group, *own, *totals); });
  } catch (...) {
    group.retain(totals);
    throw;
  }
  graph::NodePtr result;
  group.prepare(call, [&] {
    result =
        own->result(group.rank() > 0 ? ops::uploaded(x.node->device, totals->before) : nullptr);
  });
  return result;
}

Array compute_scan(const char* name, const Array& given, int axis, bool multiplies) {
  const arrays::Handle& x = arrays::handle_of(name, given);
  const graph::NodePtr result = ops::is_split_along(x, core::axis_bit(axis))
                                    ? scan_over_ranks(name, x, multiplies)
                                    : LocalScan(x.node, axis, multiplies).result(nullptr);
  return arrays::make_array(graph::cast(result, x.node->dtype), x.distribution);
}

Array sum_of_later(const Array& x, int axis) { return flip(cumsum(flip(x, axis), axis), axis); }

/// Up to the first zero, dividing takes an element out of the later products. At that zero they are
/// formed again without it, and after it nothing depends on an element.
Array cumprod_derivative(const arrays::Backward& at, int axis) {
  const Array& x = at.inputs[0];
  const Array zeros_so_far = cumsum(x == 0, axis);
  const Array is_first_zero = (zeros_so_far == 1) & (x == 0);
  const Array before = sum_of_later(at.cotangent * at.result, axis) / where(x == 0, 1, x);
  const Array at_zero =
      sum_of_later(at.cotangent * cumprod(where(is_first_zero, 1, x), axis), axis);
  return where(zeros_so_far == 0, before, where(is_first_zero, at_zero, 0));
}

Array accumulate(const char* name, const Array& given, std::optional<int> axis,
                 const CumulativeOptions& options, bool multiplies, bool skips_nan) {
  const arrays::Handle& handle = arrays::peek(name, given);
  int along = 0;
  ops::check_arguments(name, handle.distribution, [&] {
    if (axis)
      along = core::resolve_axis(name, *axis, std::max<std::size_t>(handle.shape.size(), 1));
  });
  const DType own = given.dtype();
  const DType natural = core::is_inexact(own)                                ? own
                        : core::kind_of(own) == core::Kind::unsigned_integer ? uint64
                                                                             : int64;
  Array x = axis && given.ndim() > 0 ? given : ravel(given);
  if (skips_nan && core::is_inexact(own)) x = where(isnan(x), multiplies ? 1 : 0, x);
  const DType dtype = core::dtype_or(options.dtype, natural);
  if (dtype != own) x = x.astype(dtype);
  return arrays::primitive(
      name, x.split_axis() == along ? arrays::Replay::repeated : arrays::Replay::captured, {x},
      [=](arrays::Inputs in) { return compute_scan(name, in[0], along, multiplies); },
      [=](const arrays::Backward& at) {
        return multiplies ? cumprod_derivative(at, along) : sum_of_later(at.cotangent, along);
      });
}

}  // namespace

Array cumsum(const Array& x, std::optional<int> axis, const CumulativeOptions& options) {
  return accumulate("cumsum", x, axis, options, false, false);
}

Array cumprod(const Array& x, std::optional<int> axis, const CumulativeOptions& options) {
  return accumulate("cumprod", x, axis, options, true, false);
}

Array nancumsum(const Array& x, std::optional<int> axis, const CumulativeOptions& options) {
  return accumulate("nancumsum", x, axis, options, false, true);
}

Array nancumprod(const Array& x, std::optional<int> axis, const CumulativeOptions& options) {
  return accumulate("nancumprod", x, axis, options, true, true);
}

}  // namespace shardwise
