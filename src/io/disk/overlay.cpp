#include "io/disk/overlay.hpp"

#include <algorithm>
#include <cstring>

namespace shardwise::io {

Overlay::Overlay(const Descriptor& file, Transaction* transaction)
    : file_(file), transaction_(transaction), length_(file.size()) {}

void Overlay::read(Extent extent, void* out) const {
  auto* const bytes = static_cast<std::byte*>(out);
  // A file that has shrunk under a reader is an error, not zeros.
  if (!is_writable() && extent.end() <= length_) return file_.read(extent, out);
  const std::int64_t got = file_.read_some(extent, out);
  std::memset(bytes + got, 0, extent.bytes - got);
  for (const Write& write : writes_) {
    const std::int64_t begin = std::max(extent.offset, write.extent.offset);
    const std::int64_t end = std::min(extent.end(), write.extent.end());
    if (begin >= end) continue;
    std::memcpy(bytes + (begin - extent.offset), &write.bytes[begin - write.extent.offset],
                end - begin);
  }
}

void Overlay::write(Extent extent, const void* data) {
  const auto* const bytes = static_cast<const std::byte*>(data);
  writes_.push_back({extent, {bytes, bytes + extent.bytes}});
  held_bytes_ += extent.bytes;
  length_ = std::max(length_, extent.end());
  if (may_spill_ && !failure_ && (held_bytes_ > (8 << 20) || writes_.size() > 4096)) {
    try {
      flush();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }
}

void Overlay::set_aside(Extent extent) {
  if (extent.bytes == 0) return;
  if (!set_aside_.empty() && set_aside_.back().end() == extent.offset) {
    set_aside_.back().bytes += extent.bytes;
  } else {
    set_aside_.push_back(extent);
  }
  length_ = std::max(length_, extent.end());
}

void Overlay::flush() {
  if (failure_) std::rethrow_exception(failure_);
  for (const Write& write : writes_) transaction_->will_change(write.extent);
  for (const Extent& extent : set_aside_) transaction_->will_change(extent);
  transaction_->seal();
  for (const Extent& extent : set_aside_) {
    file_.check_size_limit(extent.end());
    const bool skips = !needs_certain_room_ && file_.fits_in_memory(extent.bytes);
    if (skips || !file_.reserve(extent)) room_is_certain_ = false;
  }
  for (const Write& write : writes_) file_.write(write.extent, write.bytes.data());
  writes_.clear();
  set_aside_.clear();
  held_bytes_ = 0;
}

void Overlay::finish() {
  flush();
  transaction_->resize(length_);
}

}  // namespace shardwise::io
