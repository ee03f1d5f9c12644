// HDF5's dimension scales, which netCDF's dimensions are. A scale is a dataset, and attributes tie
// it to the axes that use it. HDF5's own calls for them are in a library that some sites lack, and
// fail on the stale references that other programs leave.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/hdf5/handle.hpp"

namespace shardwise::io {

/// An object's address in its file. It is only compared, so a stale one does no harm. 0 is none.
using Address = hobj_ref_t;
Address address_of(hid_t object);

bool is_scale(hid_t dataset);
/// The scales of each axis. netCDF gives an axis one.
using ScaleLists = std::vector<std::vector<Address>>;
/// Empty if the dataset has no such lists.
ScaleLists scales_of(hid_t dataset);
inline bool has_dimensions(hid_t dataset) {
  return is_scale(dataset) || !scales_of(dataset).empty();
}
/// With none at all, the list is removed.
void set_scales(hid_t dataset, const ScaleLists& scales);

struct ScaleUse {
  Address dataset;
  int axis;
};
std::vector<ScaleUse> uses_of(hid_t scale);
void set_uses(hid_t scale, const std::vector<ScaleUse>& uses);

/// None unless the attribute is there and holds integers.
std::vector<int> integers_at(hid_t object, const char* key);

struct Dimension {
  std::string name;                     ///< The full name of its scale.
  std::int64_t length = 0;              ///< If it is unlimited, that of its longest variable.
  std::optional<int> id = {};           ///< netCDF's number for it.
  std::vector<std::string> users = {};  ///< The variables that have it, but for its scale.
};

/// All the scales of one file. Making this opens every dataset in the file, since nothing else
/// tells a scale's name, or the length of an unlimited dimension.
class Dimensions {
 public:
  explicit Dimensions(hid_t any_object);

  const std::map<Address, Dimension>& all() const { return all_; }
  /// The first of each axis, or null. Empty if the dataset has none.
  std::vector<const Dimension*> of(hid_t dataset) const;

  /// As scales_of(), for a scale too.
  ScaleLists addresses_of(hid_t dataset) const;

 private:
  std::map<Address, Dimension> all_;
  std::map<int, Address> by_id_;
};

}  // namespace shardwise::io
