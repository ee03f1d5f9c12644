#include "io/pattern/files.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "io/format/format.hpp"

namespace shardwise::io {
namespace {

Source opened(const std::string& path) {
  Source source{Place::resolve(path)};
  source.path = source.place.path;
  source.file = open_entry(source, true);
  return source;
}

}  // namespace

// Passes go through the files in order, so keeping the last ones that were used would keep none.
std::shared_ptr<PatternFile> PatternFiles::open(std::size_t index) {
  constexpr std::size_t most_kept = 32;  // HDF5 takes over half a megabyte for each.
  if (const auto kept = kept_.find(index); kept != kept_.end()) return kept->second;
  auto file = std::make_shared<PatternFile>();
  file->source =
      index < held_.size() ? held_[index] : std::make_shared<Source>(opened(paths_[index]));
  file->reader = identify(*file->source).read(*file->source);
  if (kept_.size() < most_kept) kept_.emplace(index, file);
  return file;
}

void PatternFiles::hold() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  // Every rank opens them, which a file server must bear.
  const rlim_t most = std::min<rlim_t>(limit.rlim_cur / 2, 4096);
  // A new descriptor is the lowest that is free, so its number says how many are in use.
  while (held_.size() < paths_.size()) {
    const auto kept = kept_.find(held_.size());
    held_.push_back(kept != kept_.end() ? kept->second->source
                                        : std::make_shared<Source>(opened(paths_[held_.size()])));
    if (static_cast<rlim_t>(held_.back()->file.native()) >= most) return;
  }
}

}  // namespace shardwise::io
