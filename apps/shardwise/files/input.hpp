// Arrays that the command line names.
#pragma once

#include <shardwise/file.hpp>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "files/names.hpp"
#include "files/regions.hpp"
#include "frame/command.hpp"
#include "language/selection.hpp"

namespace shardwise::command {

/// The library's form of resolved cuts.
Selection to_selection(const std::vector<AxisCut>& cuts);

/// The cuts that take everything.
inline std::vector<AxisCut> whole_cuts(const Extents& extents) {
  return resolve_selection({}, extents);
}

/// Collective. The element that comes so far on in C order.
Array element_at(const Array& x, std::int64_t flat);

struct InputOptions {
  bool unpack = false;
  bool no_unpack = false;
  bool allow_external = false;
  std::optional<int> join_axis = {};
  std::optional<Device> device = {};
  /// The values in a tile of a streamed array.
  std::optional<std::int64_t> block = {};

  /// Adds --unpack, --no-unpack and --allow-external.
  void declare(Arguments& arguments);
  /// Adds --block.
  void declare_block(Arguments& arguments);
  /// Adds --join-axis.
  void declare_join_axis(Arguments& arguments);
  /// For ReadOptions. Throws ArgumentError if both flags are given.
  std::optional<bool> unpacking() const;
};

/// Values with no digit lost. Integers that may be missing stay integers, since float64 has a NaN
/// but cannot tell neighbours above 2^53 apart.
struct ExactValues {
  Array numbers;
  /// Set only for such integers. Otherwise a missing value is a NaN in `numbers`.
  Array missing = {};

  /// Matched. True for a missing value or a NaN.
  Array gaps() const;
};

/// The selected part of a dataset in an open file. Shapes and axes are those of that part. Copies
/// share the file.
class Input {
 public:
  /// What it takes to open an Input again.
  struct Closed {
    std::string text;
    std::string file_name;
    std::string dataset;
    std::vector<AxisCut> cuts;
    InputOptions options;
  };

  /// Collective. These throw FileError unless the array can be read.
  Input(const Communicator& comm, const std::string& text, const InputOptions& options);
  Input(const Communicator& comm, ArrayName name, const InputOptions& options);
  Input(const Communicator& comm, const Closed& closed);
  /// Collective. The whole of an entry that exists, which need not be readable.
  Input(std::shared_ptr<const File> file, std::string file_name, const std::string& dataset,
        const InputOptions& options);

  /// Collective. The whole of another entry of this file, likewise.
  Input sibling(const std::string& dataset, const InputOptions& options) const {
    return {file_, file_name_, dataset, options};
  }
  /// Local. A part of this part, by one cut for each of its axes.
  Input part(const std::vector<AxisCut>& cuts) const;
  /// Local. The same, where only one axis is cut.
  Input part(int axis, const AxisCut& cut) const;
  Closed closed() const { return {text_, file_name_, stored_.name, cuts_, options_}; }

  /// As the user wrote it.
  const std::string& text() const { return text_; }
  /// A file, a store or a pattern.
  const std::string& file_name() const { return file_name_; }
  const File& file() const { return *file_; }
  /// The path that suits a copy: its own, or for a field that of a dataset beside its table. It is
  /// empty if the file is this one array.
  const std::string& own_name() const { return own_name_; }
  bool is_readable() const;
  /// One for each axis of the whole dataset.
  const std::vector<AxisCut>& cuts() const { return cuts_; }
  bool is_whole() const {
    return cuts_ == whole_cuts({stored_.shape.begin(), stored_.shape.end()});
  }
  /// The names of the axes: none, or one for each. An axis without a name has an empty one.
  std::vector<std::string> dimensions() const;
  /// Collective. Empty unless it has that attribute, as text.
  std::string text_attribute(const std::string& key) const;
  /// The whole dataset.
  const EntryInfo& stored() const { return stored_; }
  const Extents& extents() const { return extents_; }
  std::int64_t size() const;
  DType dtype() const { return stored_.dtype.value(); }
  DType stored_dtype() const { return packing() ? packing()->stored : dtype(); }
  /// The extents, in this part's axes, of the pieces that the file stores together.
  std::optional<Extents> chunks() const;
  /// Likewise, of the boxes of chunks that share a file of a Zarr store.
  std::optional<Extents> shards() const;
  /// The extents of the smallest box that is read at full speed, where a rank holds `block` values.
  Extents grain(std::int64_t block) const;
  /// Set if read() unpacks.
  const std::optional<Packing>& packing() const { return stored_.packing; }
  const InputOptions& options() const { return options_; }

  /// Local. Throws ArgumentError if the ranks could not pass over it in any sensible time.
  void require_sensible_size() const;

  /// Collective. Split along `axis`, or whole on every rank without one or for a 0-d array.
  Array read(std::optional<int> axis) const;
  Array read(const Split& split, bool streamed) const;
  /// Collective. As a streamed array that is split along its first axis.
  Array stream() const;
  /// Collective. These two are before unpacking.
  Array stream_stored() const;
  Array read_stored(const Region& region) const;
  /// Matched. What the result of read_stored() stands for.
  ExactValues values_of(const Array& stored) const;
  /// If both have one scale and offset, this one unpacks in the wider of their dtypes from now on.
  /// Zarr keeps no float32 attributes, so a copy would otherwise differ by rounding.
  void unpack_as_precisely_as(const Input& other);

 private:
  ReadOptions reading(const std::vector<AxisCut>& cuts) const;
  void require_readable() const;
  void select(std::vector<AxisCut> cuts);

  std::string text_;
  std::string file_name_;
  std::shared_ptr<const File> file_;
  std::string own_name_;
  EntryInfo stored_;
  std::vector<AxisCut> cuts_;
  Extents extents_;
  InputOptions options_;
  int ranks_;
};

}  // namespace shardwise::command
