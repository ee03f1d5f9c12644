// Reductions of split arrays, and of pieces, whose own results are combined over the ranks.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include <shardwise/creation.hpp>
#include <shardwise/elementwise.hpp>
#include <shardwise/manipulation.hpp>
#include <shardwise/reduction.hpp>

#include "bindings/c/arguments.hpp"
#include "bindings/c/result.hpp"
#include "comm/grid.hpp"
#include "ops/dtypes.hpp"
#include "ops/reduction/moments.hpp"

namespace shardwise::bindings {
namespace {

class Reduction {
 public:
  Reduction(Communicator comm, Array x, const shardwise_reduce_options& options)
      : comm_(std::move(comm)),
        x_(std::move(x)),
        keepdims_(options.keepdims != 0),
        ddof_(options.ddof),
        terms_(x_.size()) {
    if (is_split() && x_.communicator() != comm_) refuse("`x` is split over another communicator");
    if (options.axes == nullptr && options.axis_count == 0) return;
    if (options.axis_count < 0 || options.axis_count > x_.ndim()) {
      refuse(fmt::format("{} axes are named, but `x` has {}", options.axis_count, x_.ndim()));
    }
    const std::vector<int> axes(&required(options.axes, "axes"), options.axes + options.axis_count);
    axes_ = axes;
    terms_ = 1;
    std::vector<bool> named(x_.ndim());
    for (const int axis : axes) {
      const int place = axis < 0 ? axis + x_.ndim() : axis;
      if (place < 0 || place >= x_.ndim() || named[place]) {
        refuse(
            fmt::format("axis {} is named twice, or is not one of the {} of `x`", axis, x_.ndim()));
      }
      named[place] = true;
      terms_ *= x_.shape()[place];
    }
    if (!is_split() && std::ssize(axes) < x_.ndim()) {
      comm::refuse_cartesian("a reduction along some axes", comm_,
                             "make the blocks one array with grid_join first");
    }
  }

  Array sum() const {
    if (is_split()) return shardwise::sum(x_, axes_, {.keepdims = keepdims_});
    if (core::is_inexact(x_.dtype())) return comm_.all_reduce(wide_sum()).astype(x_.dtype());
    return comm_.all_reduce(shardwise::sum(x_, axes_, {.keepdims = keepdims_}));
  }

  Array mean() const {
    if (is_split()) return shardwise::mean(x_, axes_, {.keepdims = keepdims_});
    const Array total = comm_.all_reduce(wide_sum());
    return (total / all_terms()).astype(ops::mean_type(x_.dtype()));
  }

  Array min() const { return extreme(shardwise::min); }
  Array max() const { return extreme(shardwise::max); }

  Array var() const {
    if (is_split()) return shardwise::var(x_, axes_, {.keepdims = keepdims_, .ddof = ddof_});
    return wide_variance().astype(spread_dtype());
  }

  Array stddev() const {
    if (is_split()) return shardwise::stddev(x_, axes_, {.keepdims = keepdims_, .ddof = ddof_});
    return sqrt(wide_variance()).astype(spread_dtype());
  }

 private:
  bool is_split() const { return x_.layout() == Layout::split; }

  double all_terms() const {
    return comm_.all_reduce(full({}, terms_, {.device = Device::cpu()})).item<double>();
  }

  Array wide_sum() const {
    const DType wide = core::is_complex(x_.dtype()) ? complex128 : float64;
    return shardwise::sum(x_, axes_, {.keepdims = keepdims_, .dtype = wide});
  }

  DType spread_dtype() const { return core::real_type(ops::mean_type(x_.dtype())); }

  Array wide_variance() const {
    const Array own = wide_sum();
    const double total = all_terms();
    const auto count = static_cast<double>(terms_);
    const auto part = [&] {
      const Array within =
          terms_ > 0 ? shardwise::var(x_, axes_, {.keepdims = keepdims_, .dtype = float64})
                     : zeros(own.shape(), {.device = x_.device()});
      return ops::Moments{count, own / std::max(count, 1.0), 0, within * count};
    };
    const Array squares =
        ops::merged_squares(part, comm_.all_reduce(own) / total, total, [&](auto find) {
          const Array sums = comm_.all_reduce(stack(find()));
          return std::vector{sums.slice({0}), sums.slice({1})};
        });
    return squares / std::max(total - ddof_, 0.0);
  }

  // The ranks' extremes become the rows of a split array, to which an empty piece adds none.
  Array extreme(Array (*reduce)(const Array&, const Axes&, const ReduceOptions&)) const {
    if (is_split()) return reduce(x_, axes_, {.keepdims = keepdims_});
    const Array rows = terms_ > 0
                           ? expand_dims(reduce(x_, axes_, {.keepdims = keepdims_}), 0)
                           : expand_dims(wide_sum(), 0).slice({Range{0, 0}}).astype(x_.dtype());
    return reduce(comm_.join(rows), 0, {});
  }

  Communicator comm_;
  Array x_;
  Axes axes_;
  bool keepdims_;
  double ddof_;
  std::int64_t terms_;  // Of each result, on this rank.
};

shardwise_status reduce_into(const char* function, Array (Reduction::*reduce)() const,
                             shardwise_comm comm, shardwise_array x,
                             const shardwise_reduce_options* options, shardwise_array* result) {
  return producing(function, comm, "comm", [&](const CommObject& ranks, Result& out) {
    out.aim(result);
    out.deliver((Reduction(ranks.comm, *object_of(x, "x"), options_of(options)).*reduce)());
  });
}

shardwise_statistics statistics_of(const Communicator& comm, const Array& x) {
  if (core::is_complex(x.dtype())) refuse("expected real numbers, but `x` is complex");
  const Array none = full({}, std::numeric_limits<double>::quiet_NaN(), {.device = x.device()});
  Stats found =
      x.size() > 0 ? stats(x) : Stats{zeros_like(none), zeros_like(none), none, none, none, none};
  if (x.layout() != Layout::split) {
    // Counts below 2^53 are exact.
    std::vector<Array> own = {found.count, found.nans, found.min, found.max, found.mean, found.var};
    for (Array& member : own) member = member.astype(float64).to(Device::cpu());
    const Array all = comm.all_gather(stack(own), {.axis = 1, .stack = true});
    found = merge({all.slice({0}), all.slice({1}), all.slice({2}), all.slice({3}), all.slice({4}),
                   all.slice({5})});
  }
  return {.size = 0,
          .count = found.count.item<std::int64_t>(),
          .nans = found.nans.item<std::int64_t>(),
          .min = found.min.item<double>(),
          .max = found.max.item<double>(),
          .mean = found.mean.item<double>(),
          .stddev = std::sqrt(found.var.item<double>())};
}

}  // namespace
}  // namespace shardwise::bindings

using namespace shardwise;
using namespace shardwise::bindings;

shardwise_status shardwise_all_reduce(shardwise_comm comm, shardwise_array piece, int op,
                                      shardwise_array* result) {
  return producing(__func__, comm, "comm", [&](const CommObject& ranks, Result& out) {
    static_assert(static_cast<int>(Op::logical_or) + 1 == SHARDWISE_OP_OR);
    if (op < SHARDWISE_OP_SUM || op > SHARDWISE_OP_OR) {
      refuse(fmt::format("{} is not an operation; pass one such as SHARDWISE_OP_SUM", op));
    }
    out.aim(result);
    out.deliver(ranks.comm.all_reduce(*object_of(piece, "piece"), static_cast<Op>(op - 1)));
  });
}

#define SHARDWISE_C_REDUCTION(name)                                           \
  shardwise_status shardwise_##name(shardwise_comm comm, shardwise_array x,   \
                                    const shardwise_reduce_options* options,  \
                                    shardwise_array* result) {                \
    return reduce_into(__func__, &Reduction::name, comm, x, options, result); \
  }
SHARDWISE_C_REDUCTION(sum)
SHARDWISE_C_REDUCTION(mean)
SHARDWISE_C_REDUCTION(min)
SHARDWISE_C_REDUCTION(max)
SHARDWISE_C_REDUCTION(var)
SHARDWISE_C_REDUCTION(stddev)
#undef SHARDWISE_C_REDUCTION

shardwise_status shardwise_stats(shardwise_comm comm, shardwise_array x,
                                 shardwise_statistics* statistics) {
  return collective(__func__, comm, "comm", [&](const CommObject& ranks) {
    const Array values = *object_of(x, "x");
    const bool is_split = values.layout() == Layout::split;
    if (is_split && values.communicator() != ranks.comm) {
      refuse("`x` is split over another communicator");
    }
    report(statistics, "statistics", statistics_of(ranks.comm, values));
  });
}
