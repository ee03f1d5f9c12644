#include "comm/failure.hpp"

#include <cstring>
#include <new>

namespace shardwise::comm {
namespace {

struct EncodedFailure {
  int type;
  int rank;  // Or -1.
  int recoverable;
  Cause::Kind cause;
  int error_number;
};

Failure::Class class_of(const Error& error) {
  if (dynamic_cast<const LinAlgError*>(&error) != nullptr) return Failure::Class::linalg;
  if (dynamic_cast<const ArgumentError*>(&error) != nullptr) return Failure::Class::argument;
  if (dynamic_cast<const CollectiveError*>(&error) != nullptr) return Failure::Class::collective;
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return Failure::Class::device;
  if (dynamic_cast<const FileError*>(&error) != nullptr) return Failure::Class::file;
  if (dynamic_cast<const MemoryError*>(&error) != nullptr) return Failure::Class::memory;
  return Failure::Class::base;
}

}  // namespace

Failure Failure::current() {
  try {
    throw;
  } catch (const Error& error) {
    return {class_of(error), error.what(), error.rank(), error.recoverable(), error.cause()};
  } catch (const std::bad_alloc& error) {
    return {Class::memory, std::string("out of host memory: ") + error.what(), {}, true};
  } catch (const std::exception& error) {
    return {Class::collective, error.what(), {}, true};
  } catch (...) {
    return {Class::collective, "an exception that is not a std::exception was thrown", {}, true};
  }
}

std::string Failure::encode() const {
  const EncodedFailure head{static_cast<int>(type), rank.value_or(-1), recoverable ? 1 : 0,
                            cause.kind, cause.error_number};
  return std::string(reinterpret_cast<const char*>(&head), sizeof head) + message;
}

Failure Failure::decode(std::string_view bytes) {
  EncodedFailure head{};
  std::memcpy(&head, bytes.data(), sizeof head);
  return {static_cast<Class>(head.type),
          std::string(bytes.substr(sizeof head)),
          head.rank < 0 ? std::nullopt : std::optional(head.rank),
          head.recoverable != 0,
          {head.cause, head.error_number}};
}

void Failure::raise() const {
  switch (type) {
    case Class::argument:
      throw ArgumentError(message, rank, recoverable, cause);
    case Class::collective:
      throw CollectiveError(message, rank, recoverable, cause);
    case Class::device:
      throw DeviceError(message, rank, recoverable, cause);
    case Class::file:
      throw FileError(message, rank, recoverable, cause);
    case Class::memory:
      throw MemoryError(message, rank, recoverable, cause);
    case Class::linalg:
      throw LinAlgError(message, rank, recoverable, cause);
    case Class::base:
      break;
  }
  throw Error(message, rank, recoverable, cause);
}

}  // namespace shardwise::comm
