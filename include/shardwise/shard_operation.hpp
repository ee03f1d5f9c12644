// A loop or a CUDA kernel of your own, as an operation on split arrays that `jit` and `grad`
// accept.
#pragma once

#include <functional>
#include <memory>
#include <shardwise/array.hpp>
#include <shardwise/export.hpp>
#include <shardwise/grid.hpp>
#include <string>
#include <vector>

namespace shardwise {

/// What one rank is given. The arrays are unsplit, in C order, and on the fields' device.
struct Shards {
  std::vector<Array> fields;      ///< This rank's block of each field, with its ghost cells.
  std::vector<Array> parameters;  ///< Each parameter, whole.
  Shape shape;  ///< The shape of the block without ghost cells. An extent may be 0.
  std::vector<std::int64_t> offset;  ///< The global index of its first cell.
  Shape global_shape;                ///< The shape of a whole field.
};

/// What a derivative is given. The arrays are as the operation's caller sees them, so split ones
/// are split.
struct Cotangent {
  std::vector<Array> inputs;  ///< The fields, and then the parameters.
  Array result;               ///< What the operation gave.
  Array of_result;            ///< The cotangent of the result.
  std::size_t wanted = 0;     ///< The input whose cotangent is asked for.
};

/// The ghost cells and the derivative of an operation.
struct ShardOperationOptions {
  /// There is one entry for each axis that needs ghost cells, whether it is split or not. Edges and
  /// corners are filled too, and the cells beyond an end that is not periodic are 0. Ghost cells
  /// cost a copy of the field in each call.
  std::vector<HaloOptions> ghosts = {};
  /// It is called once for each input that needs a cotangent, and gives that cotangent in the
  /// input's shape. It works by means of operations, which may be ShardOperations. An Array without
  /// a value stands for zero. If it is not set, `grad` refuses the operation by name.
  std::function<Array(const Cotangent&)> derivative = {};
};

/// A function of one rank's block, as an operation on arrays that are local, split or on a grid. It
/// is a shared handle.
///
/// - Under `jit` the function runs in every call, and must give the same dtype each time. The work
///   before and after it is replayed, and a replay copies each field. Pass every array that changes
///   from call to call as a field or a parameter.
/// - Inside `pmap` an argument is one rank's own array, so its ghost cells and indices stay within
///   that array, as those of `roll` do. Call a stencil outside `pmap`.
/// - On a GPU the blocks are in its memory, so the function can launch a kernel on them, with `out`
///   of a new array for the result. `mutable_data` gives GPU memory there, so a loop on the host
///   fills a `std::vector` instead, and returns `array` of it.
class SHARDWISE_API ShardOperation {
 public:
  /// It runs on every rank, and gives that rank's block of the result: an unsplit array of
  /// `Shards::shape`, on the fields' device, with the same dtype on every rank. It may use array
  /// operations on what it is given, but makes no collective call.
  using Function = std::function<Array(const Shards&)>;

  /// Local. Messages and the profile use `name`. Throws ArgumentError inside `jit` or `grad`, which
  /// could not see the values that the function captures.
  ShardOperation(const std::string& name, Function function, ShardOperationOptions options = {});

  /// Collective if an input is split, and then a failure of the function on any rank is thrown on
  /// all. The fields have one shape, and the result is split as their sum would be.
  [[nodiscard]] Array operator()(const std::vector<Array>& fields,
                                 const std::vector<Array>& parameters = {}) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace shardwise
