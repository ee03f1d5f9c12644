#include "io/disk/recovery.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <shardwise/error.hpp>

#include "core/settings.hpp"
#include "io/disk/journal.hpp"
#include "io/disk/patience.hpp"
#include "io/disk/replacement.hpp"
#include "io/disk/writer_lock.hpp"

namespace shardwise::io {
namespace {

/// The other ranks of a job outlive its rank 0 for a moment, and would write over a rollback. They
/// hold a lock on the journal; where that cannot be seen, the file must have come to rest.
void wait_for_surviving_ranks(const Place& place, const Descriptor& file) {
  auto journal = Descriptor::try_open(place.journal(), O_RDWR, place.label);
  if (!journal) journal = Descriptor::try_open(place.journal(), O_RDONLY, place.label);
  for (Patience patience(std::chrono::seconds(2));
       journal && place.system.lock(*journal, LockKind::exclusive) == LockResult::busy;) {
    if (!patience.wait()) throw_being_written(place);
  }
  if (place.system.locks_span_nodes) return;
  for (std::optional<Stamp> before; before != file.current_stamp();) {
    before = file.current_stamp();
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

bool readers_ignore_locks() {
  const std::optional<std::string> value = core::environment("HDF5_USE_FILE_LOCKING");
  return value == "FALSE" || value == "0";
}

/// A writer of ours holds its lock file for longer than the file itself, at both ends.
bool is_locked_by_a_stranger(const Place& place, const Descriptor& file) {
  const auto has_lock_file = [&] { return ::access(place.lock().c_str(), F_OK) == 0; };
  return !has_lock_file() && place.system.lock(file, LockKind::shared) == LockResult::busy &&
         !has_lock_file();
}

}  // namespace

Descriptor open_regular(const std::filesystem::path& path, const std::string& label) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  Descriptor file(path, O_RDONLY | O_NONBLOCK, label);
  file.current_stamp();  // An NFS client mounted `nocto` would not ask the server by itself.
  require_regular(file.status().st_mode, label);
  ::fcntl(file.native(), F_SETFL, 0);
  return file;
}

Descriptor open_committed(const Place& place) {
  // A short update, or another reader's rollback, is worth waiting for.
  for (Patience patience(std::chrono::seconds(1));;) {
    finish_replacement(place);
    Descriptor file = open_regular(place.path, place.label);
    const bool is_busy = place.system.lock(file, LockKind::shared) == LockResult::busy;
    const bool is_journaled = has_journal(place);
    if (!is_journaled && !is_busy) return file;
    if (!is_journaled && readers_ignore_locks() && is_locked_by_a_stranger(place, file))
      return file;
    file = {};
    try {
      require_no_live_writer(place);
      if (is_busy) throw_being_written(place);
    } catch (const FileError&) {
      if (patience.wait()) continue;
      throw;
    }
    if (!has_journal(place)) continue;
    if (!may_write(place.path) || !may_write(place.path.parent_path())) {
      throw FileError(fmt::format(
          "an in-place update of '{}' was cut short, and rolling it back needs write access; open "
          "it once as its owner, or copy it and '{}' to a folder of your own",
          place.label, place.journal().string()));
    }
    const WriterLock lock(place, LockPurpose::roll_back);
    recover(place);
  }
}

void recover(const Place& place) {
  if (!has_journal(place)) return;
  const Descriptor file(place.path, O_RDWR, place.label);
  // Only a writer is in the way. A program that is reading the half-changed file loses nothing.
  if (place.system.lock(file, LockKind::shared) == LockResult::busy) throw_being_written(place);
  wait_for_surviving_ranks(place, file);
  if (place.system.is_nfs) file.bypass_cache();
  roll_back(place, file);
}

}  // namespace shardwise::io
