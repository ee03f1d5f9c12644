#include "io/open_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "core/text.hpp"
#include "io/pattern/matching.hpp"
#include "io/transfer/mpi_io.hpp"
#include "io/transfer/options.hpp"

namespace shardwise::io {

OpenFile::OpenFile(const char* operation, const Communicator& comm,
                   const std::filesystem::path& path, std::optional<Transaction::Start> start,
                   TransferOptions transfer, std::filesystem::path seed)
    : comm_(comm), start_(start), access_{{{}, path.string()}} {
  Steps opening = steps(operation);
  opening.call().with("in_place", start == Transaction::Start::in_place);
  access_.transfer = settled_options(opening, std::move(transfer));
  if (!start) pattern_files_ = matching_files(opening, path);
  FileFormat written{};
  opening.on_root([&] {
    access_.place = Place::resolve(pattern_files_.empty() ? label() : pattern_files_.front());
    access_.place.label = path.string();
    if (start) written = format_to_write(access_.place, start != Transaction::Start::empty).id;
  });
  access_.share_place(opening);
  if (!start) {
    view(opening);
    return;
  }
  opening.group().broadcast(&written, sizeof written, 0);
  format_ = &format_of(written);
  access_.seed = std::move(seed);
  // An edit of nothing takes the lock, and makes sure that the file is one that can be edited.
  edit(
      opening, [] {}, [] {}, [] {});
  access_.seed.clear();
  has_changes_ = false;
}

OpenFile::~OpenFile() {
  const bool is_unwinding = std::uncaught_exceptions() > exceptions_at_start_;
  if (writer_ && has_changes_ && comm_.rank() == 0 && !is_unwinding) {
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
  if (format_->has_names) return full;
  if (split_fields(full).table != "/" || (start_ && full != "/")) {
    throw ArgumentError(fmt::format("'{}' is {}, whose one array has no name; give \"\", not {}",
                                    label(), format_->description, core::quote(name)));
  }
  return full.substr(1);
}

std::string OpenFile::agree_on_name(Steps& steps, std::string_view name, const char* needs) const {
  std::string full;
  steps.together([&] {
    if (needs != nullptr) require_names(needs);
    full = checked_name(name);
    steps.call().with("name", std::string_view(full));
  });
  return full;
}

void OpenFile::require_names(std::string_view what) const {
  if (format_->has_names) return;
  throw ArgumentError(fmt::format("'{}' is {}, which has no {}; use an HDF5 file", label(),
                                  format_->description, what));
}

bool OpenFile::has_old_contents() const {
  return start_ != Transaction::Start::empty && access_.place.holds_bytes();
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

void OpenFile::edit(Steps& steps, Steps::Work check, Steps::Work plan, Steps::Work store) {
  steps.together([&] {
    require_writable();
    check();
    if (!writer_) writer_ = format_->write(access_);
  });
  forget_view();
  try {
    steps.on_root([&] {
      try {
        if (!in_transaction_) writer_->begin(*start_);
        writer_->begin_edit();
        plan();
      } catch (...) {
        writer_->drop_plan();
        if (!in_transaction_) writer_.reset();
        throw;
      }
      writer_->accept_plan();
    });
    if (!in_transaction_) writer_->share(steps);
  } catch (const Error& error) {
    if (!error.recoverable()) drop();
    throw;
  }
  in_transaction_ = true;
  has_changes_ = true;
  try {
    store();
    steps.on_root([&] { writer_->finish_edit(); });
  } catch (const StuckFile& error) {
    abort(steps, error);
  } catch (...) {
    give_up(steps);
    throw;
  }
}

void OpenFile::settle_if(Steps& steps, core::FunctionRef<bool(const std::string&)> is_meant) {
  for (std::size_t k = 0; k < pending_.size();) {
    const std::shared_ptr<PendingWrite> write = pending_[k];
    if (!is_meant(write->name())) {
      ++k;
      continue;
    }
    write->complete(steps);
    std::erase(pending_, write);
  }
}

void OpenFile::settle(Steps& steps) {
  settle_if(steps, [](const std::string& /*name*/) { return true; });
}

// netCDF renames a variable when a dimension gets its name, and a link may be another way to it.
void OpenFile::settle(Steps& steps, const std::string& name,
                      std::span<const std::string> dimensions) {
  settle_if(steps, [&](const std::string& own) {
    return !format_->has_names || is_within(own, name) ||
           base_name(own).ends_with(base_name(name)) ||
           std::ranges::count(dimensions, base_name(own)) > 0;
  });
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
  settle(steps);
  steps.together([&] {
    require_writable();
    require_declared_complete();
    if (in_transaction_ && steps.rank() == 0) writer_->check_committable();
    if (is_blank() && steps.rank() == 0 && !has_old_contents()) {
      throw ArgumentError(
          fmt::format("{} holds one array; write it to '{}' first", format_->description, label()));
    }
  });
  if (!in_transaction_) return;
  view_.reset();
  try {
    writer_->close(steps);
    steps.on_root([&] {
      if (!is_blank()) writer_->commit();
      writer_.reset();
    });
  } catch (...) {
    give_up(steps);
    throw;
  }
  drop();
  if (start_ == Transaction::Start::empty) start_ = Transaction::Start::copy;
}

void OpenFile::drop() noexcept {
  for (const std::shared_ptr<PendingWrite>& write : std::exchange(pending_, {})) write->cancel();
  if (view_) {
    const QuietHdf5 quiet;
    view_.reset();
  }
  writer_.reset();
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
