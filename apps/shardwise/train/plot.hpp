// The file that `--plot` names.
#pragma once

#include <string>

#include "files/input.hpp"
#include "frame/command.hpp"
#include "train/checkpoint.hpp"

namespace shardwise::command::train {

/// Every method is Collective.
class Plot {
 public:
  Plot(const Session& session, std::string path, const Input& x, const Input& y);

  /// Throws if the name is not an SVG file's, or the file cannot be written.
  void check() const;
  /// Whether the file is a curve of this data, however its files were spelled then.
  bool is_drawn() const;
  /// Replaces the file at one stroke. A failure is reported and gives false, and training goes on.
  bool draw(const Checkpoint& run) const;

 private:
  const Session& session_;
  std::string path_;
  std::string title_;
  std::string data_;  // The arrays, with their files as seen from the plot's folder.
};

}  // namespace shardwise::command::train
