// Working with arrays that stay in their files. `ReadOptions::streamed` makes one.
#pragma once

#include <memory>
#include <string_view>

#include <shardwise/array.hpp>
#include <shardwise/communicator.hpp>
#include <shardwise/export.hpp>

namespace shardwise {

/// Local. Whether the values of `x` are still to be read from a file, a tile at a time.
[[nodiscard]] SHARDWISE_API bool is_streamed(const Array& x);

/// Lets reductions and writes of streamed arrays share their passes over the files.
///
///     sw::SharedPasses passes;
///     out.write("z", (x - sw::mean(x, 0)) / sw::stddev(x, 0));
///     passes.finish();  // Reads x twice, not three times.
///
/// While it lives, those calls of this thread only check their arguments. Their work is done once
/// its values are needed, with all other work that can go along. So every call that looks at the
/// values of such a result, `item` too, is Collective until `finish`.
class SHARDWISE_API SharedPasses {
 public:
  SharedPasses();
  SharedPasses(const SharedPasses&) = delete;
  SharedPasses& operator=(const SharedPasses&) = delete;
  ~SharedPasses();

  /// Collective. Does the work that is left, unless another SharedPasses lies round this one.
  void finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// While it lives, one line shows how far each pass over a streamed array has come, with its rate
/// and the time left. Rank 0 draws it after half a second, if its standard error leads to a
/// terminal, and removes it at the end. Every call is Local.
class SHARDWISE_API Progress {
 public:
  explicit Progress(const Communicator& comm);

  /// For work of your own: `done` of `total` steps are finished, and `doing` is under way.
  void update(std::string_view doing, double done, double total);

 private:
  std::shared_ptr<void> painter_;
};

}  // namespace shardwise
