// One all-or-nothing change to a file. It lives on one rank and knows nothing of formats.
#pragma once

#include <functional>
#include <optional>

#include "io/disk/journal.hpp"
#include "io/disk/replacement.hpp"
#include "io/disk/writer_lock.hpp"

namespace shardwise::io {

class Transaction {
 public:
  enum class Start {
    empty,    ///< A temporary file that will replace the target.
    copy,     ///< The same, holding what the target does.
    in_place  ///< The target itself, under a journal; `copy` while a reader has it open.
  };
  struct Options {
    Start start = Start::empty;
    /// Whether other nodes will write to the file too.
    bool spans_nodes = false;
    /// Sees a target that has any bytes, as it was last committed, and may refuse it.
    std::function<void(const Descriptor&)> check = {};
    Replacement::Creator creator = {};
    /// Whether a replacement is striped as the target is, if that is, rather than by `creator`.
    bool keeps_striping = true;
    /// If set, what an `empty` start holds.
    std::filesystem::path seed = {};
  };

  /// `place` outlives it.
  Transaction(const Place& place, const Options& options);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  /// Undoes everything, unless commit() has returned.
  ~Transaction();

  const Descriptor& file() const { return replacement_ ? replacement_->file() : target_; }
  const std::filesystem::path& working_path() const;
  /// Null unless the update is in place.
  const Journal* journal() const { return journal_ ? &*journal_ : nullptr; }

  /// Throws if another writer may have the file by now.
  void require_lock() const { lock_.require_held(); }
  /// Announces that `extent` will be written. It may be, by any process, after seal().
  void will_change(Extent extent);
  void seal();
  /// Sets the length. In place the file is padded until the commit.
  void resize(std::int64_t bytes);

  /// Other processes have synced what they wrote.
  void commit();

 private:
  void begin(const Options& options);
  void begin_beside_readers(const Options& options);
  bool try_in_place(const Options& options, std::chrono::milliseconds longest_wait);
  void begin_replacement(const Options& options);
  void undo() noexcept;

  const Place& place_;
  WriterLock lock_;
  Descriptor target_;  // Locked, so that a writer that uses HDF5's locks stays out as well.
  std::optional<Replacement> replacement_;
  std::optional<Journal> journal_;
  std::int64_t announced_end_ = 0;
  std::optional<std::int64_t> final_length_;
  bool must_roll_back_ = false;
};

}  // namespace shardwise::io
