// Making, replacing and removing the scales that stand for dimensions. On rank 0, in memory.
#pragma once

#include <optional>
#include <string>

#include "core/function_ref.hpp"
#include "io/hdf5/scales.hpp"
#include "io/hdf5/session.hpp"

namespace shardwise::io {

/// What one transaction knows of its file.
struct NetcdfState {
  /// Then every axis has a dimension. In another file only a dataset that names some has any.
  bool is_netcdf = false;
  // Finding either of these opens every dataset.
  std::optional<int> next_dimension_id = {};
  /// Right about the scales, but not about their users and lengths.
  std::optional<Dimensions> known_scales = {};

  void forget() {
    next_dimension_id.reset();
    known_scales.reset();
  }
};

/// Names are the full names of scales.
class DimensionEdit {
 public:
  DimensionEdit(Session& editor, NetcdfState& state) : editor_(editor), state_(state) {}

  /// Not open unless `name` is a dataset of this very file.
  Id dataset(const std::string& name) const;
  /// The one that a variable in `group` means by `dimension`.
  std::optional<std::string> find(const std::string& group, const std::string& dimension) const;
  const Dimensions& known_scales();
  /// With its users and length as they are now.
  Dimension current(const std::string& name) const;

  /// A dataset that holds the place of a dimension without a variable.
  Id make_placeholder(const std::string& name, std::int64_t length, bool is_unlimited) const;
  /// Makes a dataset the scale of a new dimension.
  void add(hid_t scale, const std::string& name, bool is_variable);
  /// Puts what `make` gives in the scale's place, with all its users. If that is nothing, they lose
  /// it.
  void replace(const std::string& name, core::FunctionRef<Id()> make, bool is_variable);
  /// For one that nothing uses, or a group with its own.
  void remove(const std::string& name);
  /// Numbers the dimensions from 0 again, after some have gone. netCDF's classic model, and many
  /// programs, allow no gap.
  void renumber();

 private:
  Session& editor_;
  NetcdfState& state_;
};

}  // namespace shardwise::io
