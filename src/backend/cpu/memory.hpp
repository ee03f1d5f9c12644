#pragma once

#include <cstddef>

// The host's memory pool. Fresh pages cost more than the work done on them, since the kernel
// faults them in and clears them, so freed blocks are kept; large ones lie on huge pages.

namespace shardwise::backend::cpu {

/// Aligned to 64 bytes. Throws MemoryError, also where the kernel would promise the memory and
/// later kill the process for using it.
void* allocate(std::size_t bytes);
void release(void* memory, std::size_t bytes) noexcept;
void release_unused();
/// What arrays hold just now.
std::size_t bytes_in_use();
/// What they hold, and this rank's share of what the machine and the job's limits have left.
std::size_t share_of_memory();

// For memory that does not come from the pool, such as another library's. Where it is short, these
// first give back what the pool keeps. `user` is the subject of the error's sentence.

/// Whether that much can be mapped, and still leave a reserve for MPI, HDF5 and the heap.
bool has_address_space(std::size_t bytes);
/// Throws MemoryError otherwise.
void require_address_space(std::size_t bytes, const char* user);
/// Throws MemoryError unless that much can be both mapped and touched.
void require_memory(std::size_t bytes, const char* user);

}  // namespace shardwise::backend::cpu
