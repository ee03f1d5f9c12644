// What a format provides for its files to be written.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "io/disk/transaction.hpp"
#include "io/format/access.hpp"
#include "io/format/reader.hpp"
#include "io/transfer/outflow.hpp"
#include "io/transfer/sink.hpp"
#include "io/transfer/target.hpp"

namespace shardwise::io {

/// One transaction, which every rank has an object for. Destroying it drops what is not committed.
///
/// A transaction is a series of edits. In each, rank 0 plans the change in memory, where a refusal
/// leaves no trace. Then it applies the plan, and all ranks store values.
class Writer {
 public:
  explicit Writer(Access& access) : access_(access) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  virtual ~Writer() = default;

  // ---- On rank 0: the course of a transaction

  /// Takes the writer's lock, and makes sure that what is there can be changed.
  virtual void begin(Transaction::Start start) = 0;
  virtual void begin_edit() = 0;
  virtual void drop_plan() noexcept = 0;
  /// The plan will not be dropped.
  virtual void accept_plan() {}
  virtual void apply_plan() = 0;
  virtual void finish_edit() { apply_plan(); }
  /// Throws ArgumentError if the file needs further edits to be valid.
  virtual void check_committable() {}
  virtual void commit() = 0;

  // ---- On rank 0: planning. A format without names has only the first.

  /// Completes `target`.
  virtual void create_array(Target& target, bool overwrite) = 0;
  /// The file as it was when the edit began, at least.
  virtual Reader& contents();
  /// Makes those on the way too, as far as they are missing.
  virtual void create_group(const std::string& name);
  virtual void remove(const std::string& name);
  /// Throws ArgumentError for one that the format cannot hold.
  virtual void set_attribute(const std::string& name, const std::string& key,
                             const AttributeValue& value);
  /// False, and nothing is copied, if it cannot be read or held.
  virtual bool copy_attribute(const std::string& name, Reader& source,
                              const std::string& source_name, const std::string& key);
  /// Describes an existing array, which has `axis`. Throws FileError unless that can grow, or else
  /// shrink.
  virtual Target resizable(const std::string& name, int axis, bool grows);
  /// Gives that array the shape that `target` has now.
  virtual void resize(Target& target);

  /// Throws FileError if `name` is a group's, or is in use and may not be overwritten.
  void require_room(const std::string& name, bool overwrite, bool replaces_group = false);

  // ---- Collective. A failure may be left with `steps`.

  /// After begin(): tells the other ranks where the transaction writes.
  virtual void share(Steps& steps) = 0;
  virtual void store(Steps& steps, const Target& target, const Pieces& pieces) = 0;
  /// It may be used in later edits too, while this Writer lives.
  virtual std::unique_ptr<Sink> sink(Steps& steps, const Target& target) = 0;
  /// Rank r stores the whole of its `node` in `targets[r]`.
  virtual void store_per_rank(Steps& steps, const std::vector<Target>& targets,
                              const graph::NodePtr& node);
  /// Before the commit: makes durable what the ranks have stored.
  virtual void close(Steps& steps) = 0;

  /// The file or folder that holds the uncommitted changes.
  const std::filesystem::path& working_path() const { return working_path_; }

 protected:
  Access& access_;
  std::filesystem::path working_path_;
};

}  // namespace shardwise::io
