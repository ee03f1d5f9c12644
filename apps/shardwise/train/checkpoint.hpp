// The file that `train` writes. docs/contributing/stored-layouts.md gives its layout.
#pragma once

#include <shardwise/file.hpp>
#include <shardwise/tree.hpp>

#include <map>
#include <string>
#include <vector>

#include "train/settings.hpp"

namespace shardwise::command::train {

/// One value for each finished epoch, under `loss`, `validation_loss` and `validation_accuracy`.
using History = std::map<std::string, std::vector<double>>;

/// All that a run needs to go on.
struct Checkpoint {
  Settings settings;
  std::string data;  ///< Data::description.
  Tree scaling;
  Tree state;
  std::int64_t steps = 0;
  History history;
};

/// Collective. Replaces the file at one stroke. `prediction` is the model's formula.
void write_checkpoint(const Communicator& comm, const std::string& path, const Checkpoint& run,
                      const std::string& prediction);
/// Collective. Whether `train` wrote that file.
bool is_checkpoint(const File& file);
/// Collective. Throws FileError if the file is not a checkpoint of a layout that this version
/// knows.
Checkpoint read_checkpoint(const Communicator& comm, const std::string& path);

}  // namespace shardwise::command::train
