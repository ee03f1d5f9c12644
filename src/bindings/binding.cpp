#include <shardwise/binding.hpp>

#include <complex>
#include <variant>

#include <shardwise/manipulation.hpp>

#include "array/handle.hpp"
#include "array/primitive.hpp"
#include "collective/common_value.hpp"
#include "comm/claims.hpp"
#include "comm/process.hpp"
#include "comm/settings.hpp"
#include "comm/watch.hpp"
#include "core/hash.hpp"
#include "graph/capture.hpp"

namespace shardwise::detail {
namespace {

constexpr const char* export_name = "sharing an array's memory";

void claim_common(const char* operation, const char* subject, const char* remedy,
                  std::uint64_t hash, const Communicator& comm) {
  comm::claims_of(comm::group_of(comm)).add({operation, remedy, bool_, {}, subject}, hash);
}

}  // namespace

std::shared_ptr<void> lend(Array& x) {
  graph::note_reading(export_name);
  graph::evaluate(arrays::handle_of(export_name, x).node);
  const graph::NodePtr node =
      is_borrowed(x) ? arrays::peek(export_name, x).node : arrays::writable_node(export_name, x);
  node->buffer->begin_export();
  const auto take_back = [buffer = node->buffer](void*) {
    try {
      backend::of(buffer->device()).wait_for(Stream());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a failed device runs nothing more
    }
    buffer->end_export();
  };
  return {node->data, take_back};
}

bool is_borrowed(const Array& x) { return graph::is_lent(*arrays::peek(export_name, x).node); }

bool comes_from_a_stream(const Array& x) { return arrays::streamed_values(x) != nullptr; }

void require_constant(std::string_view operation, const Array& x) {
  if (!comes_from_a_stream(x)) arrays::handle_of(operation, x);
}

Memory memory_of(const Array& x, std::optional<Stream> user) {
  const graph::NodePtr& node = graph::evaluate(arrays::handle_of(export_name, x).node);
  graph::acquire(*node);
  if (user) node->backend().signal(*user);
  const graph::Loan* loan = node->buffer->loan();
  return {node->data,
          {node->strides.begin(), node->strides.end()},
          loan == nullptr || (loan->writable && !loan->constant)};
}

Array reshape_view(const Array& x, const Shape& shape) {
  const arrays::Handle& handle = arrays::peek("reshape", x);
  const core::Dims extents = core::to_dims(shape);
  if (!is_borrowed(x) || handle.distribution.is_split() || arrays::is_recording() ||
      !graph::is_contiguous(*handle.node) || core::volume(extents) != x.size()) {
    return reshape(x, shape);
  }
  return arrays::make_array(graph::reshape(handle.node, extents), handle.distribution);
}

void set_shard(Array& x, const Array& shard) {
  if (arrays::is_recording()) {
    throw ArgumentError(
        "local: a split array cannot be changed through its shard inside grad or jit; change a "
        "copy() of the shard, and join that");
  }
  x = arrays::make_array(arrays::handle_of("local", shard).node,
                         arrays::handle_of("local", x).distribution);
}

void expect_common_array(const char* operation, const Array& x, const Communicator& comm) {
  // A trace has compared a sample, and cannot read more.
  if (arrays::is_recording()) return;
  collective::expect_common_contents(operation, arrays::values_of(operation, x).node, comm,
                                     "every rank passes the whole array, so use scatter if only "
                                     "one has it, and join for each rank's own part");
}

void expect_common_number(const char* operation, const Scalar& number, const Array& x) {
  const arrays::Distribution& distribution = arrays::peek(operation, x).distribution;
  if (!distribution.is_split() || distribution.communicator().size() == 1) return;
  const auto hash_of = [](auto value) { return core::hash_bytes(&value, sizeof value); };
  const Scalar::Value& value = ScalarAccess::peek(number);
  const bool is_inexact =
      std::holds_alternative<double>(value) || std::holds_alternative<std::complex<double>>(value);
  // Unlike processors may have computed one value to different last digits.
  if (is_inexact && !comm::settings().ranks_round_alike) return;
  claim_common(operation, "a number",
               "it was used beside a split array, so make it one common value with bcast; for each "
               "rank's own work, use the split array's local()",
               std::visit(hash_of, value), distribution.communicator());
}

void expect_common_arguments(const char* operation, std::string_view text,
                             const Communicator& comm) {
  if (comm.size() == 1) return;
  claim_common(operation, "the arguments",
               "they describe the whole array, so use join for each rank's own part",
               core::hash_bytes(text.data(), text.size()), comm);
}

void expect_common_write(const Array& x) {
  const arrays::Distribution& distribution = arrays::peek("set", x).distribution;
  if (distribution.is_split())
    comm::claims_of(comm::group_of(distribution.communicator())).add_write();
}

void set_wait_hook(void (*hook)()) { comm::set_wait_hook(hook); }

bool leave_with_exception(const std::string& what, std::span<const std::string> messages) {
  return comm::leave_with_exception(what, messages);
}

}  // namespace shardwise::detail
