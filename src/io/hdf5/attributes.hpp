// The attributes of one HDF5 object.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <shardwise/file.hpp>

#include "io/format/attribute.hpp"
#include "io/hdf5/handle.hpp"

namespace shardwise::io {

/// Sorted.
std::vector<std::string> attribute_keys(hid_t object);
std::vector<AttributeInfo> describe_attributes(hid_t object);
/// False too if HDF5 cannot decode the object's attributes.
bool has_attribute(hid_t object, const char* key);
/// Empty if it is absent or not text.
std::string text_attribute(hid_t object, const char* key);
bool is_list_of_strings(hid_t object, const std::string& key);
/// `owner` is how messages mention the object.
AttributeValue read_attribute(hid_t object, const std::string& key, const std::string& owner);
void write_attribute(hid_t object, const std::string& key, const AttributeValue& value);
/// Text that ends in a NUL, as HDF5's dimension scales need it.
void write_c_string(hid_t object, const std::string& key, const std::string& text);
void store_attribute(hid_t object, const std::string& key, hid_t type, hid_t space,
                     const void* elements);
/// Those that say what a dataset's stored numbers stand for. One that is neither text nor numbers
/// comes as empty text.
Attributes packing_attributes(hid_t dataset);
/// False, and nothing is copied, if it refers to other objects or HDF5 cannot open it.
bool copy_attribute(hid_t from, hid_t to, const std::string& key);

}  // namespace shardwise::io
