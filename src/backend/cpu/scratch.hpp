#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "backend/cpu/memory.hpp"

namespace shardwise::backend::cpu {

/// Working memory for one run, aligned to a cache line. A small run keeps it on the stack.
class Scratch {
 public:
  Scratch() {}  // NOLINT(modernize-use-equals-default): `Scratch{}` must not clear `inline_`
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (pooled_ != nullptr) release(pooled_, bytes_);
  }

  /// Call it once.
  std::byte* take(std::int64_t bytes) {
    bytes_ = static_cast<std::size_t>(bytes);
    if (bytes_ <= sizeof(inline_)) return inline_;
    pooled_ = allocate(bytes_);
    return static_cast<std::byte*>(pooled_);
  }

 private:
  alignas(64) std::byte inline_[8192];
  void* pooled_ = nullptr;
  std::size_t bytes_ = 0;
};

/// A list of at most `capacity` objects in scratch memory, so that a run leaves the heap alone.
template <class T>
class ScratchList {
 public:
  explicit ScratchList(std::size_t capacity)
      : begin_(reinterpret_cast<T*>(room_.take(static_cast<std::int64_t>(capacity * sizeof(T))))),
        end_(begin_) {}
  ScratchList(const ScratchList&) = delete;
  ScratchList& operator=(const ScratchList&) = delete;
  ~ScratchList() { std::destroy(begin_, end_); }

  template <class... Args>
  void emplace_back(Args&&... args) {
    std::construct_at(end_, std::forward<Args>(args)...);
    ++end_;
  }
  T* begin() const { return begin_; }
  T* end() const { return end_; }

 private:
  Scratch room_;
  T* begin_;
  T* end_;
};

/// Room for `bytes` in whole cache lines, and one more, so that blocks laid end to end fall in
/// different cache sets.
constexpr std::int64_t padded(std::int64_t bytes) { return (bytes + 127) / 64 * 64; }

}  // namespace shardwise::backend::cpu
