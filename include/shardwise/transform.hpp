// Functions of functions: `grad`, `vjp`, `checkpoint` and `pmap`.
//
// They nest in any order, with `jit` too, and `grad` of `grad` gives higher derivatives. They look
// for arrays in an Array, a Tree, and any pair, tuple, array, vector or optional of those.
//
// **What has a derivative.** These have one, with the exceptions that their own headers name:
//
// - Elementwise functions, with broadcasting, and `astype`, `copy`, `to` and `local`.
// - Reductions, `softmax`, `log_softmax`, `logsumexp`, `sort`, quantiles, `cumsum` and `cumprod`.
// - Shape changes, slices, `take`, masks, `set`, `assign`, `+=` and indexed work.
// - Products, linear algebra, the FFTs and the numerics.
// - `redistribute`, `psum`, `pmean`, `pmax`, `all_gather` and the Communicator's collective calls,
//   though `scan` only with `Op::sum`.
//
// Nothing else yields a silent zero. An ArgumentError names the operation in these cases:
//
// - An operation that has no derivative lies on the way from a parameter to the result.
// - An array that depends on the parameters is given to `data`, `to_vector`, `mutable_data`, a
//   custom kernel, `send` or a file, or is computed with on another thread. Its `stop_gradient` is
//   allowed there.
// - The gradient of a local array would have to be summed over two different communicators.
//
// **Gradients across ranks.** A split or per-rank parameter's gradient is distributed as the
// parameter is. A local parameter stands for one value that is common to all ranks. If each rank
// has its own, pass `comm.join(p).local()`, which is per-rank.
//
// - If the result is local, so is a local parameter's gradient. What reaches it through split or
//   per-rank work is summed over the ranks once. What reaches it through local work, such as weight
//   decay, is not summed.
// - If the result is per-rank, a local parameter gets this rank's own gradient, which is per-rank.
//   The `psum` of those is the gradient of the sum of the ranks' results. A split or per-rank
//   parameter gets the gradient of that sum.
//
// Each rank keeps its own share of a local parameter's gradient, and at the end the shares of all
// parameters are summed together. That takes one all-reduce for each dtype and each 32 MiB, and one
// for each leaf of over 4 MiB. A reduction over ranks whose result is used beside split or per-rank
// arrays again, as in batch normalisation, costs one more.
//
// Ranks may take different branches in their own work. A collective call that lies between the
// parameters and the result on one rank must do so on all, since its derivative is collective too.
//
// **Reproducible mode.** Gradients of work on split arrays then have the same bits at any rank
// count. Shares cannot be rounded before they are summed, so each local parameter has a reduction
// of its own. Two things still depend on the rank count, to rounding: work under `pmap`, and the
// gradient of `take` where an index comes more than once, as in an embedding table.
#pragma once

#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include <shardwise/array.hpp>
#include <shardwise/communicator.hpp>
#include <shardwise/error.hpp>
#include <shardwise/export.hpp>
#include <shardwise/flatten.hpp>
#include <shardwise/tree.hpp>

namespace shardwise {

/// The options of `pmap`.
struct PmapOptions {
  int out_axis = 0;  ///< The axis along which per-rank results are joined.
};

namespace detail {

/// `f` gives one array. The result is that, then its gradient for each parameter.
SHARDWISE_API std::vector<Array> value_and_grad(const FlatFunction& f,
                                                const std::vector<Array>& parameters);

/// The results of `f`, and the function from their cotangents to those of the parameters.
SHARDWISE_API std::pair<std::vector<Array>, FlatFunction> vjp(const FlatFunction& f,
                                                              const std::vector<Array>& parameters);

/// Runs `work`, which gives the arrays that it has made for its caller.
SHARDWISE_API void checkpoint(const std::function<std::vector<Array>()>& work);

template <class P>
Flat flat_parameters(const P& params) {
  static_assert(Flattenable<P>, "the parameters must be an Array, a Tree or a container of them");
  Flat flat;
  flatten(flat, params);
  if (!flat.numbers.empty()) {
    throw ArgumentError("grad: a C++ number has no gradient; make that parameter a 0-d Array");
  }
  return flat;
}

/// Makes `comm` the communicator of this thread's `psum` while it lives.
class SHARDWISE_API PmapScope {
 public:
  PmapScope(const Communicator& comm, const PmapOptions& options);
  PmapScope(const PmapScope&) = delete;
  PmapScope& operator=(const PmapScope&) = delete;
  ~PmapScope();

  std::vector<Array> shards(const std::vector<Array>& arguments) const;
  std::vector<Array> joined(const std::vector<Array>& results) const;

 private:
  const Communicator& comm_;
  PmapOptions options_;
  const Communicator* outer_;
};

/// That of the innermost `pmap` on this thread, or null.
SHARDWISE_API const Communicator* pmap_communicator();

template <class F>
class ValueAndGrad {
 public:
  explicit ValueAndGrad(F f) : f_(std::move(f)) {}

  template <class P, class... Args>
  std::pair<Array, P> operator()(const P& params, const Args&... args) const {
    static_assert(std::is_invocable_r_v<Array, F&, const P&, const Args&...>,
                  "the function must take these arguments and return an Array");
    const Flat flat = flat_parameters(params);
    const std::vector<Array> results = value_and_grad(
        [&](const std::vector<Array>& leaves) {
          const P traced = rebuild<P>(flat, leaves);
          return std::vector<Array>{std::invoke(f_, traced, args...)};
        },
        flat.arrays);
    return {results.front(), rebuild<P>(flat, std::span(results).subspan(1))};
  }

 private:
  mutable F f_;
};

template <class F>
class Grad {
 public:
  explicit Grad(F f) : both_(std::move(f)) {}

  template <class P, class... Args>
  P operator()(const P& params, const Args&... args) const {
    return both_(params, args...).second;
  }

 private:
  ValueAndGrad<F> both_;
};

template <class F>
class Mapped {
 public:
  Mapped(Communicator comm, F f, const PmapOptions& options)
      : comm_(std::move(comm)), f_(std::move(f)), options_(options) {}

  template <class... Args>
  std::invoke_result_t<F&, const Args&...> operator()(const Args&... args) const {
    using Result = std::invoke_result_t<F&, const Args&...>;
    const PmapScope scope(comm_, options_);
    if constexpr (std::is_void_v<Result>) {
      std::invoke(f_, shards_of(scope, args)...);
    } else {
      static_assert(Flattenable<Result>, "the function must return arrays or trees by value");
      Flat flat;
      flatten(flat, std::invoke(f_, shards_of(scope, args)...));
      return rebuild<Result>(flat, scope.joined(flat.arrays));
    }
  }

 private:
  template <class T>
  static std::conditional_t<Flattenable<T>, T, const T&> shards_of(const PmapScope& scope,
                                                                   const T& argument) {
    if constexpr (Flattenable<T>) {
      Flat flat;
      flatten(flat, argument);
      return rebuild<T>(flat, scope.shards(flat.arrays));
    } else {
      return argument;
    }
  }

  Communicator comm_;
  mutable F f_;
  PmapOptions options_;
};

}  // namespace detail

/// A function that gives `f`'s result, which must be one unsplit float, and its gradient with
/// respect to `f`'s first argument. That argument holds real floats, though the values between it
/// and the result may be complex. A gradient has its parameter's shape and dtype. Calling the
/// function is Collective if `f` works on split arrays or communicates, and otherwise Local.
///
/// `f` runs once, so it may print values, read one with `item` and branch on it. What `item` gives
/// is a constant, as are captures, later arguments and what `stop_gradient` returns. Intermediate
/// arrays are kept until the backward pass has used them.
template <class F>
[[nodiscard]] detail::ValueAndGrad<F> value_and_grad(F f) {
  return detail::ValueAndGrad<F>(std::move(f));
}
/// Like `value_and_grad`, but the function gives the gradient alone.
template <class F>
[[nodiscard]] detail::Grad<F> grad(F f) {
  return detail::Grad<F>(std::move(f));
}

/// Runs `f(params, args...)`, and gives a pair of its result, which may be any arrays, and a
/// function. That function takes a cotangent with the structure and the shapes of the result, and
/// gives its product with the Jacobian, in the structure of `params`. It may be called many times.
/// Parameters may be complex, with JAX's convention. Both calls are Collective as that of `grad`
/// is.
template <class F, class P, class... Args>
[[nodiscard]] auto vjp(F f, const P& params, const Args&... args) {
  using Result = std::decay_t<std::invoke_result_t<F&, const P&, const Args&...>>;
  static_assert(detail::Flattenable<Result>, "the function must return arrays or trees");
  const detail::Flat given = detail::flat_parameters(params);
  detail::Flat made;
  const auto [results, pull_back] = detail::vjp(
      [&](const std::vector<Array>& leaves) {
        const P traced = detail::rebuild<P>(given, leaves);
        detail::flatten(made, std::invoke(f, traced, args...));
        return made.arrays;
      },
      given.arrays);
  std::function<P(const Result&)> pullback = [given, structure = made.structure,
                                              flat_form = pull_back](const Result& cotangent) {
    detail::Flat flat;
    detail::flatten(flat, cotangent);
    if (flat.structure != structure)
      throw ArgumentError("vjp: the cotangent must have the structure of the result");
    return detail::rebuild<P>(given, flat_form(flat.arrays));
  };
  return std::pair(detail::rebuild<Result>(made, results), std::move(pullback));
}

/// The same function, but `grad` and `vjp` keep only what goes into it, and compute its inner
/// values again on the way back. So 200 time steps in 20 checkpoints of 10 keep the arrays of 30
/// steps and not of 200, for one more forward pass. Since a step keeps one array or two, that
/// measures 35 to 50 fields in all, and about 70 under `jit`.
///
/// The operations are repeated, and not `f` itself, so it may capture arrays, branch and print. It
/// returns arrays or trees. A checkpoint inside another is part of that one.
template <class F>
[[nodiscard]] auto checkpoint(F f) {
  return [f = std::move(f)](const auto&... args) {
    using Result = std::decay_t<decltype(std::invoke(f, args...))>;
    static_assert(detail::Flattenable<Result>, "the function must return arrays or trees");
    detail::Flat made;
    detail::checkpoint([&] {
      detail::flatten(made, std::invoke(f, args...));
      return made.arrays;
    });
    return detail::rebuild<Result>(made, made.arrays);
  };
}

/// Matched. The same values, which `grad` takes for constants.
[[nodiscard]] SHARDWISE_API Array stop_gradient(const Array& x);
[[nodiscard]] SHARDWISE_API Tree stop_gradient(const Tree& x);

/// A function that hands `f` this rank's shard of each split array, with the axis kept, and all
/// else whole. It joins per-rank results along `out_axis`, and 0-d ones into a vector with one
/// element for each rank. Local results come back as they are. Calling it is Collective. It refuses
/// an argument on a grid; call `f` on `x.local()` there.
///
/// Inside it, `psum`, `pmax`, `pmean` and `all_gather` are Collective over the communicator of the
/// innermost `pmap`, and give local arrays. Outside one they throw ArgumentError. They reduce a
/// tree in a few large messages, as gradients are reduced, after the ranks have agreed on its
/// paths, shapes and dtypes.
template <class F>
[[nodiscard]] detail::Mapped<F> pmap(Communicator comm, F f, const PmapOptions& options = {}) {
  return detail::Mapped<F>(std::move(comm), std::move(f), options);
}

/// Collective, inside `pmap`. The sum over the ranks.
[[nodiscard]] SHARDWISE_API Array psum(const Array& x);
[[nodiscard]] SHARDWISE_API Tree psum(const Tree& x);
/// Collective, inside `pmap`. The maximum over the ranks.
[[nodiscard]] SHARDWISE_API Array pmax(const Array& x);
[[nodiscard]] SHARDWISE_API Tree pmax(const Tree& x);
/// Collective, inside `pmap`. The mean over the ranks. Integers give float64.
[[nodiscard]] SHARDWISE_API Array pmean(const Array& x);
[[nodiscard]] SHARDWISE_API Tree pmean(const Tree& x);
/// Collective, inside `pmap`. The weighted mean, for uneven shards: with the shard's row count as
/// the weight, a mean of means is the mean of the whole. A rank of weight 0 is left out, even if it
/// holds NaN. Throws ArgumentError if a weight is negative or not finite, or if all are 0.
[[nodiscard]] SHARDWISE_API Array pmean(const Array& x, double weight);
[[nodiscard]] SHARDWISE_API Tree pmean(const Tree& x, double weight);
/// Collective, inside `pmap`. The ranks' arrays, concatenated or stacked as by
/// `Communicator::all_gather`.
[[nodiscard]] SHARDWISE_API Array all_gather(const Array& x, const JoinOptions& options = {});
[[nodiscard]] SHARDWISE_API Tree all_gather(const Tree& x, const JoinOptions& options = {});

}  // namespace shardwise
