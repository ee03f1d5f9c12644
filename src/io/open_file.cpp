#include "io/open_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "core/text.hpp"
#include "io/hdf5/names.hpp"
#include "io/signature.hpp"
#include "io/transfer/mpi_io.hpp"
#include "io/transfer/slab_sizes.hpp"
#include "io/transfer/tiling.hpp"

namespace shardwise::io {
namespace {

void agree_on(comm::Call& call, const TransferOptions& options) {
  const std::size_t slab = options.slab_bytes.value_or(usual_slab_bytes);
  if (slab < 16 || slab > largest_slab_bytes) {
    throw ArgumentError(fmt::format("slab_bytes is {}; it must be from 16 to {} (512 MiB)", slab,
                                    largest_slab_bytes));
  }
  std::string hints;
  for (const auto& [key, value] : options.hints) {
    // MPI would end the job for these.
    const auto fits = [](const std::string& text, std::size_t limit) {
      return !text.empty() && text.size() < limit && text.find('\0') == std::string::npos;
    };
    if (!fits(key, MPI_MAX_INFO_KEY) || !fits(value, MPI_MAX_INFO_VAL)) {
      throw ArgumentError(
          fmt::format("the hint {} needs a key of 1 to {} characters and a value of 1 to {}",
                      core::quote(key), MPI_MAX_INFO_KEY - 1, MPI_MAX_INFO_VAL - 1));
    }
    hints += fmt::format("{}={};", key, value);
  }
  call.with("collective", options.collective).with("hints", std::string_view(hints));
  call.with("slab_bytes", options.slab_bytes.value_or(0));
}

bool asks_for_mpi_io(const TransferOptions& options) {
  return options.collective || !options.hints.empty();
}

}  // namespace

OpenFile::OpenFile(const char* operation, const Communicator& comm,
                   const std::filesystem::path& path, std::optional<Transaction::Start> start,
                   TransferOptions transfer)
    : comm_(comm), transfer_(std::move(transfer)), start_(start), place_{{}, path.string()} {
  Steps opening = steps(operation);
  opening.together([&] {
    opening.call().with("in_place", start == Transaction::Start::in_place);
    agree_on(opening.call(), transfer_);
    if (opening.rank() == 0) place_ = Place::resolve(path);
  });
  place_.path = opening.group().broadcast(place_.path.native(), 0);
  if (!start) {
    open_view(opening);
    return;
  }
  if (path.extension() == ".npy") format_ = FileFormat::npy;
  // An edit of nothing takes the lock, and makes sure that the file is one that can be edited.
  edit(
      opening, [] {}, [] {}, [] {});
  has_changes_ = false;
}

OpenFile::~OpenFile() {
  const bool is_unwinding = std::uncaught_exceptions() > exceptions_at_start_;
  if (transaction_ && has_changes_ && !is_unwinding) {
    std::fprintf(stderr,
                 "shardwise: warning: the changes to '%s' were dropped, because commit() was not "
                 "called\n",
                 label().c_str());
  }
  drop();
}

Steps OpenFile::steps(const char* operation) const {
  return {comm::group_of(comm_), outer_operation_ != nullptr ? outer_operation_ : operation,
          label()};
}

std::string OpenFile::checked_name(std::string_view name) const {
  std::string full = full_name(name);
  if (format_ == FileFormat::hdf5) return full;
  if (full != "/") {
    throw ArgumentError(
        fmt::format("'{}' is a .npy file, whose one array has no name; give \"\", not {}", label(),
                    core::quote(name)));
  }
  return "";
}

std::string OpenFile::agree_on_name(Steps& steps, std::string_view name,
                                    const char* hdf5_only) const {
  std::string full;
  steps.together([&] {
    if (hdf5_only != nullptr) require_hdf5(hdf5_only);
    full = checked_name(name);
    steps.call().with("name", std::string_view(full));
  });
  return full;
}

std::string OpenFile::mention(const std::string& name) const {
  return fmt::format("{}'{}'", name.empty() ? "" : core::quote(name) + " in ", label());
}

void OpenFile::require_hdf5(std::string_view what) const {
  if (format_ == FileFormat::hdf5) return;
  throw ArgumentError(
      fmt::format("'{}' is a .npy file, which has no {}; use an HDF5 file", label(), what));
}

void OpenFile::require_writable() const {
  if (!start_) {
    throw FileError(
        fmt::format("'{}' is open for reading; use File::update to change it", label()));
  }
  if (has_failed_) {
    throw FileError(fmt::format(
        "an earlier failure dropped the uncommitted changes to '{}'; open it again", label()));
  }
}

void OpenFile::begin_transaction() {
  const auto start = format_ == FileFormat::npy ? Transaction::Start::empty : *start_;
  if (start != Transaction::Start::empty && place_.holds_bytes() &&
      identify(open_regular(place_.path, label())) != FileFormat::hdf5) {
    throw FileError(
        fmt::format("'{}' is a .npy file by another name; rename it to end in .npy", label()));
  }
  Transaction::Creator creator;
  if (!transfer_.hints.empty() && mpi_io_can_name(place_.temporary())) {
    creator = [this](const std::filesystem::path& path) { create_with_hints(path, transfer_); };
  }
  transaction_.emplace(place_, start, creator);
  room_is_certain_ = true;
}

void OpenFile::edit(Steps& steps, Steps::Work check, Steps::Work plan, Steps::Work store) {
  steps.together([&] {
    require_writable();
    check();
  });
  view_.reset();
  try {
    steps.on_root([&] {
      try {
        if (!transaction_) begin_transaction();
        if (format_ == FileFormat::hdf5) editor_.emplace(*transaction_, place_.path);
        if (editor_ && !asks_for_mpi_io(transfer_)) editor_->overlay().allow_uncertain_room();
        plan();
      } catch (...) {
        editor_.reset();
        planned_npy_.reset();
        if (!in_transaction_) transaction_.reset();
        throw;
      }
    });
    if (!in_transaction_) {
      working_path_ =
          steps.group().broadcast(transaction_ ? transaction_->working_path().native() : "", 0);
    }
  } catch (const Error& error) {
    if (!error.recoverable()) drop();
    throw;
  }

  in_transaction_ = true;
  has_changes_ = true;
  try {
    if (editor_) editor_->overlay().allow_spilling();
    store();
    steps.on_root([&] { finish_editor(); });
  } catch (const StuckFile& error) {
    abort(steps, error);
  } catch (...) {
    give_up(steps);
    throw;
  }
}

void OpenFile::finish_editor() {
  if (!editor_) return;
  editor_->finish();
  room_is_certain_ &= editor_->overlay().room_is_certain();
  editor_.reset();
}

void OpenFile::plan_npy(Target& target, bool overwrite) {
  const bool exists = has_changes_ || (start_ != Transaction::Start::empty && place_.holds_bytes());
  if (exists && !overwrite) {
    throw FileError(
        fmt::format("'{}' exists already; choose another path, or set .overwrite", label()));
  }
  std::string header = format_npy_header(target.dtype, target.shape);
  target.offset = std::ssize(header);
  planned_npy_.emplace(std::move(header), Extent{target.offset, target.bytes()});
}

void OpenFile::apply_plan(Steps& steps) {
  steps.on_root([&] {
    if (editor_) editor_->overlay().flush();
    if (!planned_npy_) return;
    const auto [header, values] = *std::exchange(planned_npy_, std::nullopt);
    const Descriptor& file = transaction_->file();
    file.reserve(values);
    file.resize(values.end());
    file.write({0, values.offset}, header.data());
  });
}

ChunkOutlet OpenFile::outlet(Steps& steps) {
  if (!output_.is_open()) {
    steps.together([&] {
      auto file = Descriptor::try_open(working_path_, O_WRONLY, label());
      if (!file && errno == ENOENT) {
        throw FileError(fmt::format(
            "the ranks do not all see the folder of '{}'; write to a file system that they share",
            label()));
      }
      if (!file) throw_system_error("write", label(), errno);
      if (working_path_ == place_.path && steps.rank() != 0) journal_ = hold_off_rollback(place_);
      // Otherwise an NFS client writes back whole pages, with stale copies of other nodes' bytes.
      const bool must_be_exact = steps.group().node_count() > 1 && file->is_on_nfs();
      output_ =
          must_be_exact ? Descriptor(working_path_, O_WRONLY | O_DSYNC, label()) : std::move(*file);
    });
  }
  return {editor_ ? &*editor_ : nullptr, output_, transfer_.slab_bytes};
}

// MPI-IO writes only into room that is certain, because a collective write to a full disk can
// report success, and never under a journal, because parallel HDF5 writes as it sees fit.
bool OpenFile::uses_mpi_io(Steps& steps, const Target& target, const Pieces& pieces) {
  const std::int64_t count = core::volume(pieces.region.extent);
  // Opening the file on every rank takes as long as writing a few slabs.
  const bool is_large =
      count * core::width_of(target.dtype) > 8 * slab_or(transfer_.slab_bytes, usual_slab_bytes);
  if (format_ != FileFormat::hdf5 || working_path_ == place_.path || steps.size() == 1 ||
      count == 1 || run_length(target.shape, pieces.region) < count ||
      !mpi_io_can_name(working_path_) || !(asks_for_mpi_io(transfer_) || is_large)) {
    return false;
  }
  steps.together([&] {
    output_.check_size_limit(target.offset + target.bytes());
    if (steps.rank() != 0) return;
    finish_editor();
    output_.check_size_limit(output_.size());
  });
  steps.group().broadcast(&room_is_certain_, sizeof room_is_certain_, 0);
  return room_is_certain_;
}

void OpenFile::store(Steps& steps, const std::string& name, const Target& target,
                     const Pieces& pieces) {
  if (is_empty(pieces.region)) return;
  const ChunkOutlet to = outlet(steps);
  if (!target.chunks.empty()) return store_chunked(steps, name, target, pieces, to);
  if (!uses_mpi_io(steps, target, pieces)) {
    return store_contiguous(steps, target, pieces, direct_sink(output_, target), to.slab_bytes);
  }
  const auto through_hdf5 = [&](hid_t dataset, hid_t properties) {
    const auto write = [&](const core::Box& box, const std::byte* values) {
      write_hyperslab(dataset, hdf5_type(target.dtype), box, values, properties);
      start_syncing(output_, target, box);
    };
    store_contiguous(steps, target, pieces, {write, transfer_.collective}, to.slab_bytes);
  };
  with_parallel_dataset(steps, working_path_, name, Direction::write, transfer_, through_hdf5);
}

void OpenFile::forget_declared(const std::string& removed) {
  std::erase_if(declared_, [&](const auto& entry) { return is_within(entry.first, removed); });
}

void OpenFile::require_declared_complete() const {
  for (const auto& [name, declared] : declared_) {
    const core::Dims& shape = declared.target.shape;
    if (declared.written.count() == core::volume(shape)) continue;
    throw ArgumentError(fmt::format(
        "only {} of the {} elements of {} are written, and the first gap is at {}; fill it "
        "with write_region()",
        declared.written.count(), core::volume(shape), mention(name),
        core::to_text(declared.written.first_gap(shape))));
  }
}

void OpenFile::commit(Steps& steps) {
  const bool is_unwritten_npy = format_ == FileFormat::npy && !has_changes_;
  steps.together([&] {
    require_writable();
    require_declared_complete();
    if (in_transaction_ && is_unwritten_npy && steps.rank() == 0 &&
        (start_ == Transaction::Start::empty || !place_.holds_bytes())) {
      throw ArgumentError(
          fmt::format("a .npy file holds one array; write it to '{}' first", label()));
    }
  });
  if (!in_transaction_) return;
  view_.reset();
  try {
    steps.together([&] {
      // Rank 0's sync covers all that was written on its node.
      const comm::Group& group = steps.group();
      if (output_.is_open() && group.node_of(steps.rank()) != group.node_of(0)) output_.sync();
      output_.close();
    });
    steps.on_root([&] {
      if (!is_unwritten_npy) transaction_->commit();
      transaction_.reset();
    });
  } catch (...) {
    give_up(steps);
    throw;
  }
  drop();
  if (start_ == Transaction::Start::empty) start_ = Transaction::Start::copy;
}

void OpenFile::drop() noexcept {
  if (view_) {
    const QuietHdf5 quiet;
    view_.reset();
  }
  output_ = {};
  journal_ = {};
  editor_.reset();
  planned_npy_.reset();
  transaction_.reset();
  declared_.clear();
  in_transaction_ = false;
  has_changes_ = false;
}

void OpenFile::give_up(Steps& steps) {
  has_failed_ = true;
  drop();
  // A rank that threw and exited now could get rank 0 killed before it had tidied up.
  if (steps.group().recoverable()) steps.group().agree(comm::Call(steps.operation()));
}

void OpenFile::abort(Steps& steps, const std::exception& error) {
  give_up(steps);
  if (steps.rank() == 0) steps.group().abort(error.what());
  steps.group().wait_until([] { return false; });
  std::terminate();
}

}  // namespace shardwise::io
