// What netCDF-4 allows of all that HDF5 does. It refuses a whole file for one thing beyond that.
#pragma once

#include <string>

#include "io/format/attribute.hpp"
#include "io/hdf5/session.hpp"
#include "io/transfer/target.hpp"

namespace shardwise::io {

/// Whether the file that `editor` has open is one of netCDF's. `has_suffix` is whether its name
/// says so, which is all there is to go by for an old one that holds nothing yet.
bool is_netcdf_file(const Session& editor, bool has_suffix);
void sign_as_netcdf(const Session& editor);
/// For a file that gets a group or a type which netCDF's classic model lacks.
void leave_classic_model(const Session& editor);

/// Throws ArgumentError for the name of a variable, dimension, group or attribute.
void check_netcdf_name(const std::string& name);
/// Throws ArgumentError if no variable can be such. Names its type in the file, if netCDF needs
/// that.
void prepare_for_netcdf(const Session& editor, const Target& target);
/// The attribute as netCDF can hold it on `object`. Throws ArgumentError if it cannot.
AttributeValue to_netcdf_attribute(hid_t object, const std::string& key,
                                   const AttributeValue& value);

}  // namespace shardwise::io
