// The part of OpenFile that opens the file for reading.
#include <fmt/format.h>

#include "io/open_file.hpp"
#include "io/pattern/reader.hpp"
#include "io/same_file.hpp"

namespace shardwise::io {

View& OpenFile::view(Steps& steps) try {
  if (!view_) open_view(steps);
  if (!view_->reader) load_view(steps);
  return *view_;
} catch (...) {
  view_.reset();
  throw;
}

void OpenFile::open_view(Steps& steps) {
  View& view = *(view_ = std::make_shared<View>(View{{access_.place}}));
  Source& source = view.source;
  const bool is_committed = !in_transaction_ || is_blank();
  source.path = is_committed ? access_.place.path : writer_->working_path();
  if (is_blank()) {
    bool has_file = steps.rank() == 0 && has_old_contents();
    steps.group().broadcast(&has_file, sizeof has_file, 0);
    if (!has_file) return;
  }
  view.stamp = open_everywhere(
      steps, source.place, source.entry, [&] { return open_entry(source, is_committed); },
      source.file);
  view.is_unguarded = is_committed && !access_.readers_are_seen;
  // Several clients have been writing at once, which NFS does not promise to notice.
  if (!is_committed && access_.spans_nfs_clients) source.file.drop_cached_pages();
}

void OpenFile::load_view(Steps& steps) {
  View& view = *view_;
  Source& source = view.source;
  if (!source.file.is_open()) {
    view.reader = format_->read(source);
    return;
  }
  std::int64_t length = 0;
  steps.on_root([&] { length = source.file.status().st_size; });
  steps.group().broadcast(&length, sizeof length, 0);
  source.file.start_excerpts(length);
  const auto load = [&] {
    const Format& format = identify(source);
    if (start_ && &format != format_) {
      throw FileError(fmt::format("'{}' is not in the format that its name says", label()));
    }
    format_ = &format;
    view.reader = format.read(source);
    if (pattern_files_.size() > 1)
      view.reader = read_pattern(source, std::move(view.reader), pattern_files_);
  };
  read_for_all(steps, load, [] {});
  steps.agree();
}

void OpenFile::forget_view() {
  // Within a transaction an HDF5 file stays the same, so the ranks need not all open it again. An
  // NFS client looks for other nodes' changes only when it opens a file.
  if (!view_ || !in_transaction_ || format_->id != FileFormat::hdf5 || access_.spans_nfs_clients) {
    return view_.reset();
  }
  view_->last_array.reset();
  view_->reader.reset();
}

void OpenFile::read_for_all(Steps& steps, Steps::Work work, Steps::Work ahead) {
  Excerpts* excerpts = view_->source.file.excerpts();
  Notes& notes = view_->source.notes;
  if (steps.size() == 1 || excerpts == nullptr) return steps.attempt(work);
  Words message;
  if (steps.rank() == 0) {
    excerpts->start_recording();
    notes.start_recording();
    steps.attempt(work);
    steps.attempt(ahead);
    message.put_text(excerpts->stop_recording());
    message.put_text(notes.stop_recording());
  }
  message = Words(steps.group().broadcast(message.text(), 0));
  steps.attempt([&] {
    excerpts->add(message.take_text());
    if (steps.rank() == 0) return;
    notes.add(message.take_text());
    work();
  });
}

std::shared_ptr<const View> OpenFile::lasting_view() const {
  if (!start_) return view_;
  throw ArgumentError(fmt::format(
      "'{}' is open for writing, so its arrays could change under a streamed read; use File::open",
      label()));
}

void View::require_unchanged() const {
  // A file that is gone has been replaced, which changes none of its bytes.
  const std::optional<Stamp> now = source.file.current_stamp();
  if (!now || now == stamp) return;
  throw FileError(fmt::format(
      "'{}' has been changed in place since it was opened, which this file system's locks cannot "
      "prevent; open it again",
      source.place.label));
}

void OpenFile::finish_reading(Steps& steps) const {
  const auto require_unchanged = [&] { view_->require_unchanged(); };
  try {
    steps.agree();
  } catch (const FileError&) {
    // A half-changed file looks damaged, and the change is the true cause.
    if (view_->is_unguarded) steps.on_root(require_unchanged);
    throw;
  }
  if (view_->is_unguarded) steps.on_root(require_unchanged);
}

}  // namespace shardwise::io
