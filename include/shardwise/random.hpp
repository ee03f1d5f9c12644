// Counter-based random numbers.
//
// A value depends only on the key and on its global index in C order, so it has the same bits at
// any rank count, split and thread count, and on every device. A draw is Local, or Matched when
// `split` is set. It is deferred like elementwise work, so `mean(normal(...))` stores nothing.
//
// The generator is Philox2x32-10, `normal` is the Box-Muller transform, and `permutation` is a
// Feistel network. The values are neither NumPy's nor JAX's, and are not fit for cryptography.
#pragma once

#include <cstdint>
#include <vector>

#include <shardwise/array.hpp>
#include <shardwise/creation.hpp>
#include <shardwise/export.hpp>
#include <shardwise/flatten.hpp>

namespace shardwise::random {

/// The same key gives the same draw, so derive a new one for each use. Its methods are Local.
/// As an argument of a function under `jit` it is a run-time value: a new key needs no new trace.
class SHARDWISE_API Key {
 public:
  /// The key of that seed.
  explicit Key(std::uint64_t seed);

  /// An independent key for each value of `data`: an epoch, say, or a rank.
  [[nodiscard]] Key fold_in(std::uint64_t data) const;
  /// `fold_in(0)` to `fold_in(count - 1)`.
  [[nodiscard]] std::vector<Key> split(int count = 2) const;

  /// The whole state, for a checkpoint. It is not the seed. A function under `jit` cannot read it.
  /// In `shardwise eval`, a key is these bits as a uint64.
  std::uint64_t bits() const;
  /// The key whose `bits()` are these.
  static Key from_bits(std::uint64_t bits);

  /// Two keys are equal if their bits are.
  friend bool operator==(const Key& a, const Key& b) { return a.bits() == b.bits(); }

 private:
  friend struct KeyAccess;
  Key() = default;

  std::uint64_t bits_ = 0;
  Array held_;  ///< If it has a value, the bits are this int64.
};

/// Floats in [0, 1), which are float64 by default. They have 52 random bits in float64, and 24 in
/// float32. `shardwise eval` also takes `minval` and `maxval`, which must be finite, be in that
/// order, and broadcast to the shape.
[[nodiscard]] SHARDWISE_API Array uniform(Key key, const Shape& shape,
                                          const CreateOptions& options = {});
/// Floats or complex numbers with mean 0 and variance 1, which are float64 by default. The tails
/// end at 8.5 in float64, and at 6.7 in the narrower floats.
[[nodiscard]] SHARDWISE_API Array normal(Key key, const Shape& shape,
                                         const CreateOptions& options = {});
/// Integers from `low` to `high - 1`, whose chances are equal to 1 part in 2^32. The dtype must
/// hold them, and is int64 by default.
[[nodiscard]] SHARDWISE_API Array randint(Key key, const Shape& shape, std::int64_t low,
                                          std::int64_t high, const CreateOptions& options = {});
/// 0 to `count - 1` in a random order, as int64 by default. Each element is computed from its
/// index, so a slice of a long permutation costs only that slice.
[[nodiscard]] SHARDWISE_API Array permutation(Key key, std::int64_t count,
                                              const CreateOptions& options = {});
/// Shuffles `x` along an axis, as `take(x, permutation(key, x.shape()[axis]), axis)` does.
/// It is Collective if `x` is split.
[[nodiscard]] SHARDWISE_API Array permutation(Key key, const Array& x, int axis = 0);

}  // namespace shardwise::random

template <>
struct SHARDWISE_API shardwise::detail::Flattener<shardwise::random::Key> {
  static void flatten(Flat& flat, const random::Key& key);
  static random::Key rebuild(FlatReader& reader);
};
