// What the binding to another language needs beyond the interface. Nothing here is for direct use.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <shardwise/array.hpp>
#include <shardwise/communicator.hpp>
#include <shardwise/export.hpp>

namespace shardwise::detail {

// ---- Memory that another library sees. All of it is Local.

/// Unshares `x`, and makes it borrowed while the result lives, in whatever order its elements lie.
/// Meanwhile work on it is ordered with CUDA's default stream.
SHARDWISE_API std::shared_ptr<void> lend(Array& x);
SHARDWISE_API bool is_borrowed(const Array& x);
/// Whether `x` is streamed, or the result of a pass. Lending it would make this rank take it for an
/// ordinary array, unlike the others.
SHARDWISE_API bool comes_from_a_stream(const Array& x);
/// Throws ArgumentError if `grad` follows `x`, and would lose sight of it in that operation.
SHARDWISE_API void require_constant(std::string_view operation, const Array& x);

struct Memory {
  void* data;
  std::vector<std::int64_t> strides;  ///< In elements.
  bool writable;
};
/// Where this rank's elements of a borrowed array lie. Later work on `user` waits for them.
SHARDWISE_API Memory memory_of(const Array& x, std::optional<Stream> user);

/// `reshape`, but that of dense borrowed memory which is not split aliases it.
SHARDWISE_API Array reshape_view(const Array& x, const Shape& shape);
/// Makes `shard`, which has the shape and the dtype of `x.local()`, this rank's part of `x`.
SHARDWISE_API void set_shard(Array& x, const Array& shard);

// ---- Values that all ranks must share. These are Local: if the values differ, the communicator's
// next collective call throws. `operation` is a literal.

/// Every element counts.
SHARDWISE_API void expect_common_array(const char* operation, const Array& x,
                                       const Communicator& comm);
/// For a number that is used with `x`, if that is split.
SHARDWISE_API void expect_common_number(const char* operation, const Scalar& number,
                                        const Array& x);
SHARDWISE_API void expect_common_arguments(const char* operation, std::string_view text,
                                           const Communicator& comm);
/// For a write to `x`, if that is split: every rank must make it.
SHARDWISE_API void expect_common_write(const Array& x);

// ---- The ends of a job

/// Long waits for other ranks call `hook` twenty times a second. If it throws, the wait throws an
/// unrecoverable CollectiveError. Null removes it.
SHARDWISE_API void set_wait_hook(void (*hook)());
/// This rank leaves because nothing caught `what`, and its exit will end the job. `messages` are
/// those of the exception and of its causes. False if another rank shows the same exception.
SHARDWISE_API bool leave_with_exception(const std::string& what,
                                        std::span<const std::string> messages);

}  // namespace shardwise::detail
