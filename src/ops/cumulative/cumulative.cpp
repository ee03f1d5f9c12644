#include <algorithm>
#include <memory>
#include <vector>

#include <fmt/format.h>
#include <shardwise/cumulative.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/manipulation.hpp>

#include "array/primitive.hpp"
#include "backend/kernels.hpp"
#include "backend/scan/scan.hpp"
#include "collective/line.hpp"
#include "graph/perform.hpp"
#include "ops/arguments.hpp"
#include "ops/cumulative/streamed_scan.hpp"
#include "ops/dtypes.hpp"
#include "ops/order/rows.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

namespace scan = backend::scan;

/// One of the few dtypes that the back ends scan, from which a cast gives the result.
DType scanned_type(DType dtype) {
  if (!core::is_inexact(dtype)) return dtype == uint64 ? uint64 : int64;
  return ops::summed_as(dtype);
}

/// One rank's part of a scan.
class LocalScan {
 public:
  LocalScan(const graph::NodePtr& x, int axis, bool multiplies)
      : operation_{scanned_type(x->dtype), multiplies}, shape_(x->shape), axis_(axis) {
    job_.outer = core::volume_before(shape_, axis);
    job_.length = shape_[axis];
    job_.inner = core::volume_after(shape_, axis);
    in_ = graph::cast(x, operation_.dtype);
    as_rows_ = backend::kernels_of(x->device).prefers_rows(job_);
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
    const graph::NodePtr scratch = graph::allocate(
        device, uint64, {backend::kernels_of(device).scratch_words(operation_, job_)});
    graph::perform({in_, starts ? starts : in_}, {out, scratch},
                   [device, only_totals, operation = operation_, extents = job_,
                    has_starts = starts != nullptr](graph::Addresses at) {
                     scan::Job job = extents;
                     job.in = at[0];
                     job.starts = has_starts ? at[1] : nullptr;
                     (only_totals ? job.totals : job.out) = at[2];
                     job.scratch = static_cast<scan::u64*>(at[3]);
                     backend::kernels_of(device).scan(operation, job);
                   });
  }

  scan::Operation operation_;
  core::Dims shape_;
  int axis_;
  scan::Job job_{};
  bool as_rows_ = false;
  graph::NodePtr in_;
};

graph::NodePtr scan_along(const collective::Line& line, const graph::NodePtr& x, int axis,
                          bool multiplies) {
  if (line.is_alone()) return LocalScan(x, axis, multiplies).result(nullptr);
  std::unique_ptr<LocalScan> own;
  std::vector<std::uint64_t> totals;
  std::vector<std::uint64_t> before;
  line.attempt([&] {
    own = std::make_unique<LocalScan>(x, axis, multiplies);
    if (line.size() == 1) return;
    before.resize(own->total_words());
    scan::fill_neutral(own->operation(), before.data(), own->lanes());
    totals = before;
    if (line.rank() + 1 < line.size()) own->read_totals(totals.data());
  });
  line.totals_below(std::move(totals), before, [&](const void* earlier, void* later) {
    scan::prepend(own->operation(), earlier, later, own->lanes());
  });
  graph::NodePtr result;
  line.attempt(
      [&] { result = own->result(line.rank() > 0 ? ops::uploaded(x->device, before) : nullptr); });
  return result;
}

Array compute_scan(const char* name, const Array& given, int axis, bool multiplies) {
  const arrays::Handle& x = arrays::handle_of(name, given);
  graph::NodePtr result;
  collective::along_axis(comm::Call(name), x, axis, [&](const collective::Line& line) {
    result = scan_along(line, x.node, axis, multiplies);
  });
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
  Array x = axis && given.ndim() > 0 ? given : ravel(given);
  if (skips_nan && core::is_inexact(own)) x = where(isnan(x), multiplies ? 1 : 0, x);
  const DType dtype = core::dtype_or(options.dtype, ops::accumulated_type(own));
  if (dtype != own) x = x.astype(dtype);
  if (stream::is_streamed(x)) {
    const auto of_tile = [=](const Array& tile) {
      return compute_scan(name, tile, along, multiplies);
    };
    if (Array totals = ops::streamed_scan(name, x, along, multiplies, of_tile); totals.has_value())
      return totals;
  }
  return arrays::primitive(
      name,
      arrays::peek(name, x).distribution.cuts(along) ? arrays::Replay::repeated
                                                     : arrays::Replay::captured,
      {x}, [=](arrays::Inputs in) { return compute_scan(name, in[0], along, multiplies); },
      [=](const arrays::Backward& at) {
        return multiplies ? cumprod_derivative(at, along) : sum_of_later(at.cotangent, along);
      });
}

Array running(const char* name, const Array& x, std::optional<int> axis,
              const RunningOptions& options, bool multiplies) {
  ops::check_arguments(name, arrays::peek(name, x).distribution, [&] {
    if (!axis && x.ndim() > 1)
      throw ArgumentError(fmt::format("{}: name the axis, for the array has {}", name, x.ndim()));
  });
  Array totals = accumulate(name, x, axis, {options.dtype}, multiplies, false);
  if (!options.include_initial) return totals;
  std::vector<PadWidth> widths(totals.ndim());
  widths[core::resolve_axis(name, axis.value_or(0), widths.size())].before = 1;
  return pad(totals, widths, {.constant_values = multiplies});
}

}  // namespace

Array cumulative_sum(const Array& x, std::optional<int> axis, const RunningOptions& options) {
  return running("cumulative_sum", x, axis, options, false);
}

Array cumulative_prod(const Array& x, std::optional<int> axis, const RunningOptions& options) {
  return running("cumulative_prod", x, axis, options, true);
}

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
