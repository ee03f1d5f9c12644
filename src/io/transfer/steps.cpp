#include "io/transfer/steps.hpp"

#include <fmt/format.h>

#include "io/hdf5/names.hpp"

namespace shardwise::io {

Steps::Steps(comm::Group& group, const char* operation, std::string label)
    : group_(group), operation_(operation), label_(std::move(label)), call_(operation) {
  call_.with("file", std::string_view(label_));
}

void Steps::attempt(Work work) {
  if (failure_) return;
  const auto named = [&](std::string_view cause) {
    const std::string prefix = fmt::format("{}: ", operation_);
    return fmt::format("{}{}", cause.starts_with(prefix) ? "" : prefix, cause);
  };
  try {
    work();
  } catch (const Hdf5Error& error) {
    const std::string cause = fmt::format("cannot use '{}': {}", label_, why_unopenable(error));
    failure_ = std::make_exception_ptr(FileError(named(cause)));
  } catch (const FileError& error) {
    failure_ = std::make_exception_ptr(FileError(error.cause(), named(error.what())));
  } catch (const ArgumentError& error) {
    failure_ = std::make_exception_ptr(ArgumentError(error.cause(), named(error.what())));
  } catch (const MemoryError& error) {
    failure_ = std::make_exception_ptr(MemoryError(named(error.what())));
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void Steps::throw_held() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Steps::together(Work work) {
  group_.prepare(call_, [&] {
    attempt(work);
    throw_held();
  });
}

void Steps::on_root(Work work) {
  together([&] {
    if (rank() == 0) work();
  });
}

graph::NodePtr Steps::move(core::FunctionRef<graph::NodePtr()> piece, collective::BoxOfRank held,
                           collective::BoxOfRank wanted) {
  const auto checked_piece = [&] {
    graph::NodePtr node;
    attempt([&] { node = piece(); });
    throw_held();
    return node;
  };
  return collective::move_boxes(group_, call_, checked_piece, held, wanted);
}

}  // namespace shardwise::io
