// The files of a pattern. A rank opens only those that it reads from, and by itself.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/format/reader.hpp"

namespace shardwise::io {

struct PatternFile {
  std::shared_ptr<Source> source;
  std::unique_ptr<Reader> reader;
};

class PatternFiles {
 public:
  explicit PatternFiles(std::vector<std::string> paths) : paths_(std::move(paths)) {}

  std::size_t count() const { return paths_.size(); }
  const std::string& path(std::size_t index) const { return paths_[index]; }
  std::shared_ptr<PatternFile> open(std::size_t index);
  /// Opens them all now, so that they can be read after others have taken their names. It stops
  /// when the process has 4,096 open files, or half of what it may have.
  void hold();

 private:
  std::vector<std::string> paths_;
  std::map<std::size_t, std::shared_ptr<PatternFile>> kept_;
  std::vector<std::shared_ptr<Source>> held_;  // Of the first so many.
};

}  // namespace shardwise::io
