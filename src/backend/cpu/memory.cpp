#include "backend/cpu/memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <map>
#include <mutex>
#include <optional>

#include <shardwise/error.hpp>

#include "backend/backend.hpp"
#include "backend/cpu/headroom.hpp"
#include "backend/cpu/pages.hpp"
#include "backend/cpu/threads.hpp"
#include "core/text.hpp"

namespace shardwise::backend {
namespace {

using cpu::mapping_unit;

constexpr std::size_t cache_line = 64;
constexpr std::size_t small_page = 4 << 10;
// Asking the kernel what is left takes about as long as clearing a megabyte.
constexpr std::size_t checked_from = 32 << 20;
// Address space that arrays leave alone. MPI, HDF5 and the stack fail badly when they get none.
constexpr std::size_t address_reserve = 16 << 20;

// Blocks start at different places in their huge pages. Otherwise the processor takes a load from
// one array to depend on a store to the same index of another, and a stencil is 3 times slower.
constexpr std::size_t colours = 8;
constexpr std::size_t colour_step = 3 * small_page + 9 * cache_line;
constexpr std::size_t colour_room = 128 << 10;  // Whole pages of any size.
static_assert(colours * colour_step <= colour_room);

std::atomic<int> ranks_on_node = 1;

std::size_t round_up(std::size_t bytes, std::size_t step) {
  return (bytes + step - 1) & ~(step - 1);
}

/// Eight sizes to each power of two, or whole units of a mapping.
std::size_t block_size(std::size_t bytes) {
  if (bytes >= mapping_unit) return round_up(bytes, mapping_unit);
  return round_up(bytes, std::max(cache_line, std::bit_floor(bytes) / 8));
}

void free_block(void* block, std::size_t size) {
  if (size < mapping_unit) {
    std::free(block);
  } else {
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(block) % mapping_unit;
    munmap(static_cast<std::byte*>(block) - lead, size + colour_room);
  }
}

/// Ranks that ask at the same moment all see the same free memory. Where it might not be enough for
/// all of them, each takes its pages a step at a time and looks again.
bool claim_pages(std::byte* block, std::size_t size) {
  for (std::size_t done = 0; done < size; done += checked_from) {
    const auto left = cpu::memory_headroom();
    const std::size_t ranks = ranks_on_node;
    if (!left || (done == 0 && size <= left->bytes / ranks / 4)) return true;
    if (size - done + checked_from * (ranks - 1) > left->bytes) return false;
    const auto pages = static_cast<std::int64_t>(std::min(checked_from, size - done) / small_page);
    cpu::share_out(pages, pages * std::int64_t{small_page},
                   [&](std::int64_t page, std::int64_t end) {
                     for (; page < end; ++page) block[done + page * small_page] = std::byte{0};
                   });
  }
  return true;
}

bool fits_address_space(std::size_t bytes) {
  return !cpu::is_address_space_limited() || cpu::can_map(bytes + address_reserve);
}

bool fits_memory(std::size_t bytes) {
  const auto left = cpu::memory_headroom();
  return !left || bytes <= left->bytes;
}

/// Small blocks are too many to ask about each, so the one that completes a batch is asked about.
bool passes_checks(std::size_t size) {
  static std::atomic<std::size_t> taken = 0;
  const std::size_t before = taken.fetch_add(size);
  const auto completes = [&](std::size_t batch) { return before % batch + size >= batch; };
  const bool passes =
      (!completes(mapping_unit) || fits_address_space(size)) &&
      (!completes(checked_from) || size >= checked_from || fits_memory(size + checked_from));
  if (!passes) taken -= size;
  return passes;
}

void* fresh_block(std::size_t size) {
  if (!passes_checks(size)) return nullptr;
  if (size < mapping_unit) return std::aligned_alloc(cache_line, size);
  static const std::size_t huge_page = cpu::huge_page_bytes();
  static std::atomic<std::size_t> blocks_mapped = 0;
  const std::size_t lead = blocks_mapped++ % colours * colour_step;
  void* pages = cpu::map_pages(size + colour_room, huge_page);
  if (pages == nullptr) return nullptr;
  std::byte* block = static_cast<std::byte*>(pages) + lead;
  if (size >= checked_from && !claim_pages(block, size)) {
    free_block(block, size);
    return nullptr;
  }
  return block;
}

[[noreturn]] void refuse(std::size_t bytes, const char* user, std::size_t in_arrays) {
  std::string left;
  const auto memory = cpu::memory_headroom();
  const auto address = cpu::address_headroom();
  if (address && (!memory || address->bytes < memory->bytes + address_reserve)) {
    const std::size_t usable = address->bytes - std::min(address->bytes, address_reserve);
    left = fmt::format(", and {} is free {}", core::bytes_text(usable), address->limit);
  } else if (memory) {
    left = fmt::format(", and {} is free {}", core::bytes_text(memory->bytes), memory->limit);
    if (ranks_on_node > 1) left += fmt::format(" for {} ranks", +ranks_on_node);
  }
  throw MemoryError(
      fmt::format("out of host memory: {} needs {} on this rank, whose arrays hold {}{}; use more "
                  "nodes, a smaller selection or a higher memory limit",
                  user, core::bytes_text(bytes), core::bytes_text(in_arrays), left));
}

class HostPool {
 public:
  void* allocate(std::size_t bytes) {
    const std::size_t size = block_size(bytes);
    std::unique_lock lock(mutex_);
    // Taking pages needs the threads, whose present job may be waiting for this lock.
    const auto fresh = [&] {
      lock.unlock();
      void* block = fresh_block(size);
      lock.lock();
      return block;
    };
    void* block = take(size);
    if (block == nullptr) {
      // What is kept never raises the process much above its peak of memory in use.
      const std::size_t peak = std::max(peak_, used_ + size);
      keep_at_most(peak - (used_ + size) + std::max(peak / 32, 4 * mapping_unit));
      block = fresh();
    }
    if (block == nullptr && kept_ > 0) {
      keep_at_most(0);
      block = fresh();
    }
    if (block == nullptr) refuse(bytes, "an array", used_);
    used_ += size;
    peak_ = std::max(peak_, used_);
    return block;
  }

  void release(void* block, std::size_t bytes) noexcept {
    const std::size_t size = block_size(bytes);
    const std::lock_guard lock(mutex_);
    used_ -= size;
    try {
      FreeList& list = free_[size];
      *static_cast<void**>(block) = list.first;
      list = {block, ++releases_};
      kept_ += size;
    } catch (const std::bad_alloc&) {
      free_block(block, size);
    }
    if (limit_) keep_at_most(*limit_);
  }

  void release_unused() {
    const std::lock_guard lock(mutex_);
    keep_at_most(0);
    peak_ = used_;
  }

  std::size_t used() {
    const std::lock_guard lock(mutex_);
    return used_;
  }

  std::size_t kept() {
    const std::lock_guard lock(mutex_);
    return kept_;
  }

  void set_limit(std::optional<std::size_t> bytes) {
    const std::lock_guard lock(mutex_);
    limit_ = bytes;
    if (bytes) keep_at_most(*bytes);
  }

 private:
  /// Linked through the blocks' first bytes.
  struct FreeList {
    void* first = nullptr;
    std::uint64_t last_release = 0;
  };

  void* take(std::size_t size) {
    const auto list = free_.find(size);
    if (list == free_.end() || list->second.first == nullptr) return nullptr;
    void* block = list->second.first;
    list->second.first = *static_cast<void**>(block);
    kept_ -= size;
    return block;
  }

  // The size that has been out of use longest goes first, so a loop keeps its own blocks.
  void keep_at_most(std::size_t bytes) {
    while (kept_ > bytes) {
      const std::size_t stalest = std::ranges::min_element(free_, {}, [](const auto& entry) {
                                    return entry.second.last_release;
                                  })->first;
      while (kept_ > bytes) {
        void* block = take(stalest);
        if (block == nullptr) break;
        free_block(block, stalest);
      }
      if (kept_ > bytes) free_.erase(stalest);
    }
  }

  std::mutex mutex_;
  std::map<std::size_t, FreeList> free_;  ///< By size.
  std::uint64_t releases_ = 0;
  std::size_t used_ = 0;
  std::size_t kept_ = 0;
  std::size_t peak_ = 0;
  std::optional<std::size_t> limit_;
};

// Never destroyed, since arrays in static objects may outlive it.
HostPool& host_pool() {
  static HostPool& pool = *new HostPool;
  return pool;
}

}  // namespace

void* cpu::allocate(std::size_t bytes) { return host_pool().allocate(bytes); }

void cpu::release(void* memory, std::size_t bytes) noexcept { host_pool().release(memory, bytes); }

void cpu::release_unused() { host_pool().release_unused(); }

std::size_t cpu::bytes_in_use() { return host_pool().used(); }

std::size_t cpu::share_of_memory() {
  std::size_t left = std::numeric_limits<std::int64_t>::max() / 2;
  if (const auto memory = memory_headroom()) left = memory->bytes / ranks_on_node;
  if (const auto address = address_headroom()) left = std::min(left, address->bytes);
  return left + host_pool().used() + host_pool().kept();
}

bool cpu::has_address_space(std::size_t bytes) {
  if (fits_address_space(bytes)) return true;
  release_unused();
  return fits_address_space(bytes);
}

void cpu::require_address_space(std::size_t bytes, const char* user) {
  if (!has_address_space(bytes)) refuse(bytes, user, host_pool().used());
}

void cpu::require_memory(std::size_t bytes, const char* user) {
  if (bytes >= mapping_unit) require_address_space(bytes, user);
  if (bytes < checked_from || fits_memory(bytes)) return;
  release_unused();
  if (!fits_memory(bytes)) refuse(bytes, user, host_pool().used());
}

void set_cpu_pool_limit(std::optional<std::size_t> bytes) { host_pool().set_limit(bytes); }

void set_ranks_on_node(int count) { ranks_on_node = std::max(count, 1); }

}  // namespace shardwise::backend
