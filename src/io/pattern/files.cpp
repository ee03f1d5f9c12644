#include "io/pattern/files.hpp"

#include "io/format/format.hpp"

namespace shardwise::io {

PatternFile::PatternFile(const std::string& path) : source{Place::resolve(path)} {
  source.path = source.place.path;
  source.file = open_entry(source, true);
  reader = identify(source).read(source);
}

// Passes go through the files in order, so keeping the last ones that were used would keep none.
std::shared_ptr<PatternFile> PatternFiles::open(std::size_t index) {
  constexpr std::size_t most_kept = 32;  // HDF5 takes over half a megabyte for each.
  if (const auto kept = kept_.find(index); kept != kept_.end()) return kept->second;
  auto file = std::make_shared<PatternFile>(paths_[index]);
  if (kept_.size() < most_kept) kept_.emplace(index, file);
  return file;
}

}  // namespace shardwise::io
