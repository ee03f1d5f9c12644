#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>

#include <shardwise/device.hpp>

namespace shardwise::graph {

/// What the caller says about memory that it lends.
struct Loan {
  std::shared_ptr<const void> owner;
  Stream stream;
  bool writable = true;
  bool constant = false;
};

/// Memory on one device: from its pool, taken over from a container, or on loan from the caller.
class Buffer {
 public:
  /// From the pool. Throws MemoryError.
  Buffer(const Device& device, std::size_t bytes);
  /// Host memory that nobody else uses any more.
  Buffer(std::shared_ptr<void> memory, std::size_t bytes);
  /// Memory of the library's own that `memory`, or the caller, keeps alive.
  Buffer(const Device& device, std::shared_ptr<void> memory, std::size_t bytes);
  /// `bytes` spans from the lowest element to the end of the highest.
  Buffer(const Device& device, void* memory, std::size_t bytes, Loan loan);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  const Device& device() const { return device_; }
  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }
  const Loan* loan() const { return loan_.get(); }
  /// Whether the caller can change it at any moment, so that reads cannot be deferred.
  bool borrowed() const { return (loan_ && !loan_->constant) || borrows_ > 0; }

  bool ever_borrowed() const { return ever_borrowed_ || borrowed(); }
  /// Whether it came from the pool, and its address has never left the library.
  bool is_private() const { return pooled_ && !ever_borrowed(); }

  /// Whether others own the memory and may give it a new use, as a replay does with its arena.
  bool is_transient() const { return adopted_ && adopted_.use_count() == 0; }

  void begin_borrow() {
    ++borrows_;
    ever_borrowed_ = true;
  }
  void end_borrow() { --borrows_; }
  /// A borrow by another library, which is taken to work on the default stream.
  void begin_export() {
    begin_borrow();
    ++exports_;
  }
  void end_export() {
    --exports_;
    end_borrow();
  }
  /// The stream on which others use the memory, if they do.
  std::optional<Stream> foreign_stream() const {
    if (loan_) return loan_->stream;
    return exports_ > 0 ? std::optional(Stream()) : std::nullopt;
  }

 private:
  // A scalar or a short row on the host lives here and spares a second allocation.
  alignas(16) std::byte inline_[32];
  Device device_;
  std::byte* data_ = inline_;
  std::size_t size_;
  bool pooled_ = false;
  bool ever_borrowed_ = false;
  std::shared_ptr<void> adopted_;
  std::unique_ptr<Loan> loan_;
  std::atomic<int> borrows_ = 0;
  std::atomic<int> exports_ = 0;
};

/// From the pool, and known to the capture that is at work, if any.
std::shared_ptr<Buffer> make_buffer(const Device& device, std::size_t bytes);

}  // namespace shardwise::graph
