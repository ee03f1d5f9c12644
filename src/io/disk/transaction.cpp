#include "io/disk/transaction.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include <shardwise/error.hpp>

#include "io/disk/patience.hpp"
#include "io/disk/recovery.hpp"

namespace shardwise::io {
namespace {

/// Refuses a target that is not a regular file, or that the user may not write.
const Place& checked_target(const Place& place) {
  struct stat status {};
  if (::stat(place.path.c_str(), &status) != 0) {
    if (errno != ENOENT && errno != ESTALE) throw_system_error("write", place.label, errno);
    return place;
  }
  require_regular(status.st_mode, place.label);
  // A rename would get round the file's own permissions.
  if (!may_write(place.path)) throw_system_error("write", place.label, errno);
  return place;
}

/// An NFS client would read stale copies of other nodes' bytes, and write them back with its own.
void prepare_for_other_nodes(const Place& place, const Transaction::Options& options,
                             const Descriptor& file) {
  if (options.spans_nodes && place.system.is_nfs) file.bypass_cache();
}

}  // namespace

Transaction::Transaction(const Place& place, const Options& options)
    : place_(checked_target(place)), lock_(place, LockPurpose::write) {
  try {
    begin(options);
  } catch (...) {
    undo();
    throw;
  }
}

Transaction::~Transaction() { undo(); }

void Transaction::begin(const Options& options) {
  finish_replacement(place_);
  if (::access(place_.path.c_str(), F_OK) != 0) {
    if (errno != ENOENT) throw_system_error("open", place_.label, errno);
    if (has_journal(place_)) remove_journal(place_);
    return begin_replacement(options);
  }
  if (place_.system.is_nfs) ::unlink(place_.ready().c_str());
  recover(place_);
  target_ = open_regular(place_.path, place_.label);
  const LockResult lock = place_.system.lock(target_, LockKind::shared);
  if (lock == LockResult::busy) throw_being_written(place_);
  const bool has_bytes = target_.size() > 0;
  if (has_bytes && options.check) options.check(target_);
  if (options.start != Start::in_place || !has_bytes) return begin_replacement(options);
  if (lock == LockResult::unsupported) {
    throw FileError(fmt::format(
        "the file system of '{}' has no locks, so nothing would keep readers from a half-changed "
        "file; update without .in_place",
        place_.label));
  }
  begin_beside_readers(options);
}

// A reader must neither see the file change nor end this job. So the update waits for about as long
// as a copy would take, and then makes one.
void Transaction::begin_beside_readers(const Options& options) {
  constexpr std::int64_t copied_bytes_per_ms = 1 << 20;
  const std::int64_t copy_ms = std::min<std::int64_t>(target_.size() / copied_bytes_per_ms, 30'000);
  if (try_in_place(options, std::chrono::milliseconds(copy_ms))) return;
  if (place_.system.lock(target_, LockKind::shared) == LockResult::busy) {
    throw_being_written(place_);
  }
  try {
    begin_replacement(options);
  } catch (const FileError& error) {
    replacement_.reset();
    std::fprintf(stderr,
                 "shardwise: warning: a reader has '%s' open, and there can be no copy (%s); "
                 "waiting up to an hour for the reader to close it\n",
                 place_.label.c_str(), error.what());
    if (!try_in_place(options, std::chrono::hours(1))) throw;
  }
}

bool Transaction::try_in_place(const Options& options, std::chrono::milliseconds longest_wait) {
  target_ = {};
  target_ = Descriptor(place_.path, O_RDWR, place_.label);
  for (Patience patience(longest_wait);
       place_.system.lock(target_, LockKind::exclusive) == LockResult::busy;) {
    if (!patience.wait()) return false;
  }
  prepare_for_other_nodes(place_, options, target_);
  lock_.keep_after_signal();
  must_roll_back_ = true;
  journal_.emplace(place_, target_);
  return true;
}

void Transaction::begin_replacement(const Options& options) {
  replacement_.emplace(place_, target_, options.creator, options.keeps_striping);
  if (options.start != Start::empty && target_.is_open()) file().copy_from(target_);
  if (!options.seed.empty()) file().copy_from(open_regular(options.seed, options.seed.string()));
  prepare_for_other_nodes(place_, options, file());
}

const std::filesystem::path& Transaction::working_path() const {
  return replacement_ ? replacement_->path() : place_.path;
}

void Transaction::will_change(Extent extent) {
  if (!journal_) return;
  journal_->save(extent);
  announced_end_ = std::max(announced_end_, extent.end());
}

void Transaction::seal() {
  if (!journal_) return;
  lock_.require_held();
  journal_->seal();
  journal_->lengthen_file(announced_end_);
}

void Transaction::resize(std::int64_t bytes) {
  if (journal_) {
    journal_->lengthen_file(bytes);
    final_length_ = bytes;
  } else {
    file().resize(bytes);
  }
}

void Transaction::commit() {
  lock_.require_held();
  if (replacement_) {
    replacement_->put_in_place(std::move(target_));
  } else {
    target_.sync();
    journal_.reset();
    remove_journal(place_);
    must_roll_back_ = false;
  }
  sync_commit(place_);
  // With its padding, the file could pass for one that another copy's journal belongs to.
  if (final_length_) {
    [[maybe_unused]] const int status = ::ftruncate(target_.native(), *final_length_);
  }
}

void Transaction::undo() noexcept {
  try {
    journal_.reset();
    // Without the lock, the journal by that name is another writer's.
    if (must_roll_back_ && lock_.is_held()) roll_back(place_, target_);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "shardwise: warning: %s; the next open will finish the rollback\n",
                 error.what());
  }
}

}  // namespace shardwise::io
