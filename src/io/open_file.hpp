// The state behind a File: what it reads from, and the transaction that it writes in.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <shardwise/file.hpp>

#include "io/format/format.hpp"
#include "io/transfer/coverage.hpp"

namespace shardwise::io {

/// The file as one rank reads it.
struct View {
  Source source;
  Stamp stamp = {};
  /// Whether a writer on another node could change the file in place, unaware of this reader.
  bool is_unguarded = false;
  std::unique_ptr<Reader> reader = {};
  /// A loop over regions reads the same one again and again.
  std::unique_ptr<StoredArray> last_array = {};
  InfoOptions last_options = {};

  /// Local. Throws FileError if such a writer has been at work.
  void require_unchanged() const;
};

/// Values that a call has promised to store, and that are not all in the file yet.
class PendingWrite {
 public:
  explicit PendingWrite(std::string name) : name_(std::move(name)) {}
  PendingWrite(const PendingWrite&) = delete;
  PendingWrite& operator=(const PendingWrite&) = delete;
  virtual ~PendingWrite() = default;

  const std::string& name() const { return name_; }
  /// Collective, and outside any edit. A failure drops the transaction.
  virtual void complete(Steps& steps) = 0;
  /// Local. It no longer uses the file.
  virtual void cancel() noexcept = 0;

 private:
  std::string name_;
};

/// A dataset that write_region() is filling.
struct Declared {
  Target target;
  Coverage written = {};
};

/// Methods that take Steps are collective.
class OpenFile {
 public:
  /// Collective. For reading where `start` is unset.
  OpenFile(const char* operation, const Communicator& comm, const std::filesystem::path& path,
           std::optional<Transaction::Start> start, TransferOptions transfer,
           std::filesystem::path seed = {});
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  const Communicator& communicator() const { return comm_; }
  const std::string& label() const { return access_.place.label; }
  const Format& format() const { return *format_; }
  Access& access() { return access_; }

  /// For a public call on this file. Within save() and load(), messages name those instead.
  Steps steps(const char* operation) const;
  void name_operations(const char* operation) { outer_operation_ = operation; }

  /// The form of `name` that the rest takes: full_name(), or in a .npy file "" and any fields.
  std::string checked_name(std::string_view name) const;
  /// checked_name() as a call's first step. `needs` is what it needs that .npy files lack.
  std::string agree_on_name(Steps& steps, std::string_view name, const char* needs = nullptr) const;
  void require_names(std::string_view what) const;
  std::string mention(const std::string& name) const { return mention_in(label(), name); }

  /// With this File's uncommitted changes.
  View& view(Steps& steps);
  /// The present one, for an array that may outlive this. The file is open for reading only.
  std::shared_ptr<const View> lasting_view() const;
  /// Runs `work`, which reads the same parts of the view on every rank. Rank 0 goes first, and also
  /// runs `ahead`; the others get what it has read. A failure is left with `steps`.
  void read_for_all(Steps& steps, Steps::Work work, Steps::Work ahead);
  /// Ends a call that has read from the view. Throws what `steps` holds, or that the file has
  /// changed meanwhile.
  void finish_reading(Steps& steps) const;

  /// One change, in three parts. `check` runs on every rank, and adds to the call. `plan` runs on
  /// rank 0. Up to there a failure changes nothing; one in `store`, which is collective, drops the
  /// transaction.
  void edit(Steps& steps, Steps::Work check, Steps::Work plan, Steps::Work store);
  /// Within a `plan` or a `store`.
  Writer& writer() { return *writer_; }

  void add_pending(std::shared_ptr<PendingWrite> write) { pending_.push_back(std::move(write)); }
  /// Completes all pending writes.
  void settle(Steps& steps);
  /// Only those that an array of that name, on those dimensions, could replace or rename.
  void settle(Steps& steps, const std::string& name, std::span<const std::string> dimensions = {});

  std::map<std::string, Declared>& declared() { return declared_; }
  void forget_declared(const std::string& removed);

  void commit(Steps& steps);
  /// Local.
  void drop() noexcept;
  /// Drops the transaction after a failure that all ranks have had.
  void give_up(Steps& steps);
  /// Reports a StuckFile and ends the job.
  [[noreturn]] void abort(Steps& steps, const std::exception& error);

 private:
  void settle_if(Steps& steps, core::FunctionRef<bool(const std::string&)> is_meant);
  void open_view(Steps& steps);
  void load_view(Steps& steps);
  void forget_view();
  /// A file of one array that has not been given it yet. The old file is never copied for it.
  bool is_blank() const { return in_transaction_ && !format_->has_names && !has_changes_; }
  bool has_old_contents() const;
  void require_writable() const;
  void require_declared_complete() const;

  Communicator comm_;
  std::optional<Transaction::Start> start_;  // Of the next transaction.
  Access access_;
  std::vector<std::string> pattern_files_;
  const Format* format_ = nullptr;
  const char* outer_operation_ = nullptr;
  int exceptions_at_start_ = std::uncaught_exceptions();

  // The same on every rank.
  bool in_transaction_ = false;
  bool has_changes_ = false;
  bool has_failed_ = false;
  std::map<std::string, Declared> declared_;

  std::unique_ptr<Writer> writer_;
  std::shared_ptr<View> view_;
  // Last, so that their threads end before what they write to is closed.
  std::vector<std::shared_ptr<PendingWrite>> pending_;
};

}  // namespace shardwise::io

struct shardwise::File::Impl : io::OpenFile {
  using OpenFile::OpenFile;
};
