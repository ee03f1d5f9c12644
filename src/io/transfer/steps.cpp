#include "io/transfer/steps.hpp"

#include <fmt/format.h>

#include "io/hdf5/names.hpp"

namespace shardwise::io {

Steps::Steps(comm::Group& group, const char* operation, std::string label)
    : group_(group), operation_(operation), label_(std::move(label)), call_(operation) {
  call_.with("file", std::string_view(label_));
}

void explaining_failures(const char* operation, const std::string& label, Steps::Work work) {
  const auto named = [&](std::string_view cause) {
    const std::string prefix = fmt::format("{}: ", operation);
    return fmt::format("{}{}", cause.starts_with(prefix) ? "" : prefix, cause);
  };
  try {
    work();
  } catch (const Hdf5Error& error) {
    throw FileError(named(fmt::format("cannot use '{}': {}", label, why_unopenable(error))));
  } catch (const FileError& error) {
    throw FileError(error.cause(), named(error.what()));
  } catch (const ArgumentError& error) {
    throw ArgumentError(error.cause(), named(error.what()));
  } catch (const MemoryError& error) {
    throw MemoryError(named(error.what()));
  }
}

void Steps::attempt(Work work) {
  if (failure_) return;
  try {
    explaining_failures(operation_, label_, work);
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
