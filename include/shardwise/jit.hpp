// `jit` makes a function whose work is traced once, and from then on replayed.
//
// **What makes a new trace.** A function keeps its 64 latest traces. It is traced again when the
// default device, the enclosing `pmap` or the reproducible mode is new, or when an argument differs
// in one of these ways:
//
// - An Array has a new shape, dtype, device, strides, layout, partition or communicator, or is
//   borrowed where it was not.
// - A Tree, pair, tuple, array, vector or optional has new paths or a new length, or what it holds
//   differs.
// - An integer, a text or anything else that `==` compares has a new value.
// - A `float` or `double` has a new value, and the function has looked at it; see Variable. A new
//   `random::Key` never needs a new trace.
//
// **Captures.** A trace keeps the values that captured arrays and numbers had when it was made.
// Borrowed memory is the exception, and is never stale:
//
// - If the function captures a wrapped array, or one whose `mutable_data()` is alive, a replay
//   reads the memory as it is then. Once the last array over wrapped memory is gone, the function
//   is traced again.
// - If it calls `wrap` itself, it is traced in every call, since the address may have changed. Wrap
//   outside the function to get replays.
// - If it captures an array that was wrapped with `.constant = true`, it replays with the values of
//   the trace.
//
// **What is refused.** The function throws ArgumentError if it reads values (`item`, `to_vector`,
// `data`, `mutable_data`, `<<`, `StopSignal::requested`), uses an operation whose result's shape
// depends on values, calls `send` or `recv`, reads or writes a File, or changes borrowed memory.
//
// **What a replay does.**
//
// - Passes over the same positions are fused, across `evaluate` and over borrowed arguments too.
//   Equal passes and matrix products run once, and those that no result needs do not run.
// - Intermediate values share one block of memory. Results of up to 1 MiB reuse those that the
//   caller has let go of, so a small steady step allocates nothing but the nodes of the trees that
//   it returns. Larger memory comes from the pool in each call.
// - A result of 64 KiB or more is stored over an intermediate value that nothing reads afterwards,
//   or over an argument that is passed with `std::move`. An array that shares its memory with
//   another, or borrows it, is never overwritten.
// - On the CPU, all the rows that a stencil needs from other ranks travel at once, while its
//   interior is computed. With one thread a rank, a reduction of a whole stencil instead follows it
//   slab by slab, and so finds its values in the cache.
// - Operations whose course depends on values, such as a sort over ranks, are called again as they
//   are.
//
// **Across ranks.** The ranks agree once, at entry, that all hold the same trace. Its collective
// calls then move data with no further agreement. If one rank's shapes are new, all trace again. An
// error in one rank's trace is thrown on all, but an error on one rank in the middle of a replay
// makes the communicator unrecoverable. The agreement is made on the communicator of the first
// split argument, or else on the first that the function uses. The ranks of any other communicator
// must all trace or all replay, or they get a CollectiveError.
//
// **On a GPU.** A replay is one launch of a CUDA graph, once a set of addresses has come up twice.
// Small arguments and results that keep moving are copied to and from fixed places instead.
// Variables lie in GPU memory, so a new learning rate changes no graph. If a graph cannot be made,
// its steps run one by one, and standard error says why. With the `nccl` transport, collective
// calls are inside the graph. The call then waits for the graph once, watching NCCL and the other
// ranks, so a dead peer still ends in an error. The graph is cut around other transports, copies to
// and from the host, and operations that are called again.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <shardwise/export.hpp>
#include <shardwise/flatten.hpp>
#include <shardwise/variable.hpp>

namespace shardwise {
namespace detail {

template <Real T>
struct Flattener<Variable<T>> {
  static void flatten(Flat& flat, T value) { Flattener<T>::flatten(flat, value); }
  static Variable<T> rebuild(FlatReader& reader) { return Flattener<T>::rebuild(reader); }
};

/// An argument of which only `==` is known.
struct OpaqueArgument {
  const void* value;
  bool (*equals)(const void*, const void*);
  std::shared_ptr<const void> (*copy)(const void*);
};

struct JitArguments {
  const void* types = nullptr;  ///< One address for each list of argument types.
  Flat flat;
  std::vector<double> variables;
  Flat others;  ///< Their bytes, in its structure.
  std::vector<OpaqueArgument> opaque;
};

class JitCache;
SHARDWISE_API std::shared_ptr<JitCache> make_jit_cache();
/// Whether a transform is recording on this thread. It then sees the function's own operations.
SHARDWISE_API bool jit_is_inlined();

/// One call, which has the cache to itself.
class SHARDWISE_API JitCall {
 public:
  /// Calls the function with these arguments, and flattens what it returns.
  using Body = std::function<void(FlatReader& flat, std::span<const Scalar> variables, Flat&)>;

  explicit JitCall(JitCache& cache);
  JitCall(const JitCall&) = delete;
  JitCall& operator=(const JitCall&) = delete;
  ~JitCall();

  JitArguments& arguments();
  /// Replays a trace that fits the arguments, or makes one. The result lives as long as this.
  FlatReader run(const Body& body);

 private:
  JitCache& cache_;
};

/// How an argument of type `T` enters the key, and what the function gets for it.
template <class T>
struct JitArgument {
  using Passed = std::conditional_t<Flattenable<T>, T, const T&>;

  static void add(JitArguments& arguments, const T& value) {
    if constexpr (Flattenable<T>) {
      flatten(arguments.flat, value);
    } else if constexpr (std::convertible_to<const T&, std::string_view>) {
      arguments.others.put_text(value);
    } else if constexpr (std::same_as<T, Scalar>) {
      arguments.others.put_bytes(value.value().index());
      std::visit([&](auto number) { arguments.others.put_bytes(number); }, value.value());
    } else {
      static_assert(
          std::equality_comparable<T> && std::copy_constructible<T> && !std::is_pointer_v<T>,
          "an argument of a function under jit must be an Array, a Tree, a number, a "
          "container of those, or a value that == compares");
      arguments.opaque.push_back({&value,
                                  [](const void* a, const void* b) -> bool {
                                    return *static_cast<const T*>(a) == *static_cast<const T*>(b);
                                  },
                                  [](const void* a) -> std::shared_ptr<const void> {
                                    return std::make_shared<T>(*static_cast<const T*>(a));
                                  }});
    }
  }
  static Passed inlined(const T& value) { return value; }
  static Passed traced(const T& value, FlatReader& reader, const Scalar*& /*variable*/) {
    if constexpr (Flattenable<T>) {
      return rebuild<T>(reader);
    } else {
      return value;
    }
  }
};

template <Real T>
struct JitArgument<Variable<T>> {
  using Passed = Variable<T>;

  static void add(JitArguments& arguments, T value) { arguments.variables.push_back(value); }
  static Passed inlined(const Passed& value) { return value; }
  static Passed traced(T /*value*/, FlatReader& /*reader*/, const Scalar*& variable) {
    return Passed(*variable++);
  }
};
template <Real T>
struct JitArgument<T> : JitArgument<Variable<T>> {};

/// Its address stands for a list of argument types.
template <class... Types>
inline char type_list;

template <class F>
class Jitted {
  template <class T>
  using Argument = JitArgument<std::remove_cvref_t<T>>;
  template <class T>
  using Passed = typename Argument<T>::Passed;

  /// Once the call holds the only handles on an argument's arrays, it may compute in their memory.
  template <class T>
  static void let_go_if_moved(std::remove_reference_t<T>& value) {
    if constexpr (std::same_as<T, std::remove_cvref_t<T>> && Flattenable<std::remove_cvref_t<T>>) {
      [[maybe_unused]] const T taken = std::move(value);
    }
  }

 public:
  explicit Jitted(F f) : f_(std::move(f)) {}

  template <class... Args>
  std::invoke_result_t<F&, const Passed<Args>&...> operator()(Args&&... args) const {
    using Result = std::invoke_result_t<F&, const Passed<Args>&...>;
    static_assert(Flattenable<Result>, "the function must return arrays or trees by value");
    if (jit_is_inlined()) return std::invoke(f_, Argument<Args>::inlined(args)...);

    JitCall call(*cache_);
    JitArguments& arguments = call.arguments();
    arguments.types = &type_list<std::remove_cvref_t<Args>...>;
    (Argument<Args>::add(arguments, args), ...);
    (let_go_if_moved<Args>(args), ...);
    const auto body = [&]([[maybe_unused]] FlatReader& reader, std::span<const Scalar> variables,
                          Flat& result) {
      [[maybe_unused]] const Scalar* variable = variables.data();
      // Braces run from left to right.
      const std::tuple<Passed<Args>...> passed{Argument<Args>::traced(args, reader, variable)...};
      flatten(result, std::apply(f_, passed));
    };
    FlatReader result = call.run(std::cref(body));
    return rebuild<Result>(result);
  }

 private:
  mutable F f_;
  std::shared_ptr<JitCache> cache_ = make_jit_cache();
};

}  // namespace detail

/// A function that gives what `f` gives, bit for bit. Its first call runs `f` and traces the work,
/// and later calls replay that work without running `f`. Calling it is Collective if an argument is
/// split or `f` communicates, and otherwise Local. Copies of it share their traces.
///
/// Inside `grad` or another `jit`, `f` is simply called, and the outer transform sees its
/// operations. Inside `pmap` it is replayed.
template <class F>
[[nodiscard]] detail::Jitted<F> jit(F f) {
  return detail::Jitted<F>(std::move(f));
}

}  // namespace shardwise
