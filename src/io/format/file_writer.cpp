#include "io/format/file_writer.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "io/format/signature.hpp"
#include "io/same_file.hpp"
#include "io/transfer/mpi_io.hpp"
#include "io/transfer/options.hpp"
#include "io/transfer/slab_sizes.hpp"

namespace shardwise::io {

void FileWriter::begin_transaction(Transaction::Start start,
                                   core::FunctionRef<void(const Descriptor&)> check) {
  const TransferOptions& transfer = access_.transfer;
  Transaction::Options options{.start = start, .spans_nodes = access_.spans_nfs_clients};
  options.check = [&](const Descriptor& target) {
    if (!is_marked_as_being_written(target)) return check(target);
    throw FileError(fmt::format(
        "'{}' is being written by an HDF5 program, or was when that ended; wait until it closes "
        "the file, or if it has ended, run 'h5clear -s' on the file or remove it",
        target.label()));
  };
  options.seed = access_.seed;
  options.keeps_striping = !chooses_striping(transfer);
  if (!transfer.hints.empty()) {
    options.creator = [&](const std::filesystem::path& path) { create_with_hints(path, transfer); };
  }
  const Transaction& transaction = transaction_.emplace(access_.place, options);
  working_path_ = transaction.working_path();
  const Journal* journal = transaction.journal();
  // Larger stripes are shared by many ranks' slabs whatever is done, and an edge is held in memory.
  constexpr std::int64_t largest_block = 64 << 20;
  const std::int64_t block = stripe_bytes(transfer).value_or(block_bytes_of(transaction.file()));
  working_ = {.inode = transaction.file().status().st_ino,
              .journal_inode = journal != nullptr ? journal->descriptor().status().st_ino : 0,
              .block_bytes = std::clamp<std::int64_t>(block, page_bytes, largest_block)};
}

void FileWriter::share(Steps& steps) {
  working_path_ = steps.group().broadcast(working_path_.native(), 0);
  steps.group().broadcast(&working_, sizeof working_, 0);
}

Outlet FileWriter::outlet(Steps& steps) {
  const Place& place = access_.place;
  if (!output_.is_open()) {
    steps.together([&] {
      // Otherwise an NFS client writes back whole pages, with stale copies of other nodes' bytes.
      const int exact = access_.spans_nfs_clients && place.system.is_nfs ? O_DSYNC : 0;
      if (is_in_place() && steps.rank() != 0) {
        // Nobody rolls the file back while this lock is held, even if rank 0 has been killed.
        journal_ = join_file(place, place.journal(), O_RDONLY, working_.journal_inode);
        if (place.system.lock(journal_, LockKind::shared) == LockResult::busy) {
          throw_being_written(place);
        }
      }
      output_ = join_file(place, working_path_, O_WRONLY | exact, working_.inode);
    });
  }
  return {output_, access_.transfer.slab_bytes, working_.block_bytes};
}

void FileWriter::close(Steps& steps) {
  steps.together([&] {
    // One rank's sync covers all that was written on its node, and rank 0's comes with the commit.
    const bool leads_node = steps.rank() != 0 && steps.group().node().rank() == 0;
    if (output_.is_open() && leads_node) output_.sync();
    // Pages that this node wrote part of must not be read as they are.
    if (output_.is_open() && access_.spans_nfs_clients) output_.drop_cached_pages();
    output_.close();
    journal_ = {};
  });
}

}  // namespace shardwise::io
