#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <shardwise/array.hpp>

#include "array/distribution.hpp"
#include "core/profile.hpp"
#include "graph/capture.hpp"

// The hook through which transforms record. A public operation either is made of other public
// operations, or does its work inside `primitive`.

namespace shardwise::arrays {

using Inputs = std::span<const Array>;

/// What a derivative rule is given. It is called once for each input and each result that has a
/// cotangent, and the answers are added up.
///
/// The cotangent of a complex value z is dL/d(real z) - i dL/d(imag z), as in JAX. The rule of a
/// holomorphic function is then the same as for real numbers.
struct Backward {
  Inputs inputs;
  const Array& result;
  /// Of the result, with its shape, dtype and distribution. Where all inputs are local it may be
  /// per-rank instead: this rank's share of a sum over ranks that is still to be formed.
  const Array& cotangent;
  /// Whose cotangent is wanted.
  std::size_t input;
  /// Whether the answer for a local input of a split result may be such a share, which spares the
  /// rule a reduction of its own.
  bool may_share = false;
  /// Which of the results `result` is.
  std::size_t output = 0;
  Inputs results = {};  ///< All of them.
};

/// A rule is written with public operations. It may leave its answer broadcast over other operands'
/// axes or not yet over the input's, in another dtype, on another device, or distributed in another
/// way than the input; the tape mends that. An Array without a value stands for zero.
using Derivative = std::function<Array(const Backward&)>;
/// For an operation that is constant between its jumps, such as `floor`. Results that are not
/// floats need no rule at all.
inline Array zero_derivative(const Backward&) { return {}; }
inline Array unit_derivative(const Backward& backward) { return backward.cotangent; }
/// `grad` refuses such an operation by name.
inline constexpr std::nullptr_t no_derivative = nullptr;

/// How `jit` does an operation again.
enum class Replay {
  /// From the steps that it took. It touches elements only through `graph` and `collective`,
  /// never through a node's `data`, and nothing it does depends on their values.
  captured,
  /// By calling it. It may do anything, if its results' shapes and distributions follow from its
  /// inputs'.
  repeated,
  /// Not at all: the shape of its result depends on values.
  never
};

/// Of a collective call in which only the root has the input, or the result. A tape records it on
/// all ranks or on none, and calls its rule on all, with a cotangent wherever there is a result.
struct Rooted {
  Communicator comm;
  bool result_on_root_only;
};

// GCC 12 warns that an empty temporary in its place may be used uninitialized.
inline const std::optional<Rooted> not_rooted;

struct Primitive {
  const char* name;  ///< A literal.
  Replay replay;
  /// These two outlive the call, so they capture by value, and no Array: those come as inputs.
  std::function<std::vector<Array>(Inputs)> compute;
  Derivative derivative;
  std::optional<Rooted> rooted = {};
};

/// A transform at work on this thread. They nest.
class Recorder {
 public:
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  /// Runs with the next outer recorder as the innermost, and gets its results from `run`.
  virtual std::vector<Array> record(const Primitive& primitive, Inputs inputs) = 0;
  virtual bool differentiates() const { return false; }

 protected:
  Recorder() = default;
  ~Recorder() = default;
};

/// Whether a transform is at work on this thread.
bool is_recording();
/// The innermost of them that is `grad`, or null.
Recorder* differentiator();
inline bool is_differentiating() { return differentiator() != nullptr; }

/// Makes a recorder the innermost while it lives.
class Recording {
 public:
  explicit Recording(Recorder& recorder);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

 private:
  friend std::vector<Array> run(const Primitive& primitive, Inputs inputs);
  friend Recorder* differentiator();
  Recorder& recorder_;
  Recording* outer_;
};

/// While it lives, no transform sees what this thread does, and so takes its results as constants.
class Unobserved {
 public:
  Unobserved();
  Unobserved(const Unobserved&) = delete;
  Unobserved& operator=(const Unobserved&) = delete;
  ~Unobserved();

 private:
  Recording* paused_;
  graph::Unrecorded unrecorded_;
};

/// While it lives, a primitive runs a user's code. An array that `grad` follows is refused there,
/// as it is outside any primitive, since that code has not been given it as an input.
class UsersCode {
 public:
  UsersCode();
  UsersCode(const UsersCode&) = delete;
  UsersCode& operator=(const UsersCode&) = delete;
  ~UsersCode();

 private:
  int steps_before_;
};

/// Through the recorders, from the innermost outwards. What `compute` calls is not recorded.
/// Each result has an identity of its own, even where `compute` returns an input.
std::vector<Array> run(const Primitive& primitive, Inputs inputs);

/// `compute(inputs)`, which gives an Array or a vector of them, and nothing more unless a transform
/// is at work. `name` is a literal.
template <class Compute, class Rule>
auto primitive(const char* name, Replay replay, Inputs inputs, Compute compute, Rule derivative,
               const std::optional<Rooted>& rooted = not_rooted) {
  const profile::Operation operation(name);
  if (!is_recording()) [[likely]] {
    return compute(inputs);
  }
  if constexpr (std::is_same_v<std::invoke_result_t<Compute&, Inputs>, Array>) {
    const auto as_list = [compute](Inputs given) { return std::vector<Array>{compute(given)}; };
    return Array(
        std::move(run({name, replay, as_list, std::move(derivative), rooted}, inputs).front()));
  } else {
    return run({name, replay, std::move(compute), std::move(derivative), rooted}, inputs);
  }
}

template <class Compute, class Rule>
auto primitive(const char* name, Replay replay, std::initializer_list<Array> inputs,
               Compute compute, Rule derivative, const std::optional<Rooted>& rooted = not_rooted) {
  return primitive(name, replay, Inputs(inputs.begin(), inputs.size()), std::move(compute),
                   std::move(derivative), rooted);
}

}  // namespace shardwise::arrays
