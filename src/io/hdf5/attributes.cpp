#include "io/hdf5/attributes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/dtype.hpp"
#include "core/text.hpp"
#include "io/conventions/packing.hpp"
#include "io/hdf5/names.hpp"
#include "io/hdf5/types.hpp"

namespace shardwise::io {
namespace {

/// An attribute's elements in memory, with whatever HDF5 allocated for variable lengths.
class AttributeElements {
 public:
  AttributeElements(hid_t attribute, hid_t type, hid_t space)
      : type_(type),
        space_(space),
        bytes_(checked(H5Sget_simple_extent_npoints(space)) * H5Tget_size(type)) {
    if (!bytes_.empty()) checked(H5Aread(attribute, type, bytes_.data()));
  }
  AttributeElements(const AttributeElements&) = delete;
  AttributeElements& operator=(const AttributeElements&) = delete;
  ~AttributeElements() {
    if (!bytes_.empty()) free_variable_lengths(type_, space_, bytes_.data());
  }

  const std::vector<char>& bytes() const { return bytes_; }

 private:
  hid_t type_;
  hid_t space_;
  std::vector<char> bytes_;
};

std::string_view without_padding(std::string_view text, H5T_str_t padding) {
  if (padding == H5T_STR_NULLTERM) return text.substr(0, text.find('\0'));
  return text.substr(0, text.find_last_not_of(padding == H5T_STR_SPACEPAD ? ' ' : '\0') + 1);
}

std::string read_strings(hid_t attribute, hid_t type, hid_t space) {
  const AttributeElements elements(attribute, type, space);
  const bool is_variable = checked(H5Tis_variable_str(type)) > 0;
  const std::size_t width = H5Tget_size(type);
  std::string text;
  for (std::size_t at = 0; at < elements.bytes().size(); at += width) {
    if (at > 0) text += '\n';
    const char* element = &elements.bytes()[at];
    if (!is_variable) {
      text += without_padding({element, width}, H5Tget_strpad(type));
    } else if (const char* string = *reinterpret_cast<const char* const*>(element)) {
      text += string;
    }
  }
  return text;
}

std::string why_not_an_attribute(hid_t type) {
  if (H5Tget_class(type) == H5T_STRING) return {};
  const StoredType stored = classify(type);
  return stored.dtype ? "" : fmt::format("its type is {}, not text or a number", stored.name);
}

}  // namespace

std::vector<std::string> attribute_keys(hid_t object) {
  std::vector<std::string> keys;
  checked(
      H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name<H5A_info_t>, &keys));
  std::ranges::sort(keys);
  return keys;
}

std::vector<AttributeInfo> describe_attributes(hid_t object) {
  std::vector<AttributeInfo> attributes;
  for (const std::string& key : attribute_keys(object)) {
    try {
      const Id attribute(H5Aopen(object, key.c_str(), H5P_DEFAULT));
      attributes.push_back({key, why_not_an_attribute(Id(H5Aget_type(attribute)))});
    } catch (const Hdf5Error& error) {
      attributes.push_back({key, why_unopenable(error)});
    }
  }
  return attributes;
}

bool has_attribute(hid_t object, const char* key) { return H5Aexists(object, key) > 0; }

std::string text_attribute(hid_t object, const char* key) {
  if (!has_attribute(object, key)) return {};
  const Id attribute(H5Aopen(object, key, H5P_DEFAULT));
  const Id type(H5Aget_type(attribute));
  if (H5Tget_class(type) != H5T_STRING) return {};
  return read_strings(attribute, type, Id(H5Aget_space(attribute)));
}

bool is_list_of_strings(hid_t object, const std::string& key) {
  const hid_t opened = H5Aopen(object, key.c_str(), H5P_DEFAULT);
  if (opened < 0) return false;
  const Id attribute(opened);
  return H5Tget_class(Id(H5Aget_type(attribute))) == H5T_STRING &&
         H5Sget_simple_extent_ndims(Id(H5Aget_space(attribute))) == 1;
}

AttributeValue read_attribute(hid_t object, const std::string& key, const std::string& owner) {
  if (checked(H5Aexists(object, key.c_str())) == 0) {
    throw FileError({Cause::missing_name},
                    fmt::format("{} has no attribute {}; it has {}", owner, core::quote(key),
                                some_of(attribute_keys(object))));
  }
  const Id attribute(H5Aopen(object, key.c_str(), H5P_DEFAULT));
  const Id type(H5Aget_type(attribute));
  const Id space(H5Aget_space(attribute));
  if (H5Tget_class(type) == H5T_STRING) return {{}, {}, read_strings(attribute, type, space)};

  const StoredType stored = classify(type);
  if (!stored.dtype) {
    throw FileError(fmt::format("cannot read the attribute {} of {}: {}", core::quote(key), owner,
                                why_not_an_attribute(type)));
  }
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {stored.dtype, {0}, {}};
  AttributeValue value{stored.dtype, extents_of(space), {}};
  value.bytes.resize(core::volume(value.shape) * core::width_of(*stored.dtype));
  if (!value.bytes.empty()) checked(H5Aread(attribute, stored.in_memory, value.bytes.data()));
  if (stored.dtype == bool_) {
    normalise_bools(reinterpret_cast<std::byte*>(value.bytes.data()), std::ssize(value.bytes));
  }
  return value;
}

void store_attribute(hid_t object, const std::string& key, hid_t type, hid_t space,
                     const void* elements) {
  Id attribute;
  if (checked(H5Aexists(object, key.c_str())) > 0) {
    // An object that tracks the order of its attributes can be given only 65535 in its life.
    if (const hid_t old = H5Aopen(object, key.c_str(), H5P_DEFAULT); old >= 0) attribute = Id(old);
    const Id old_type = attribute.is_open() ? Id(H5Aget_type(attribute)) : Id();
    if (!attribute.is_open() || H5Tequal(old_type, type) <= 0 ||
        H5Sextent_equal(Id(H5Aget_space(attribute)), space) <= 0 ||
        (H5Tget_class(type) == H5T_STRING && H5Tget_cset(old_type) != H5Tget_cset(type))) {
      attribute = {};
      checked(H5Adelete(object, key.c_str()));
    }
  }
  if (!attribute.is_open()) {
    const Id creation(H5Pcreate(H5P_ATTRIBUTE_CREATE));
    checked(H5Pset_char_encoding(creation, encoding_of(key)));
    attribute = Id(H5Acreate2(object, key.c_str(), type, space, creation, H5P_DEFAULT));
  }
  if (H5Sget_simple_extent_npoints(space) > 0) checked(H5Awrite(attribute, type, elements));
}

Attributes packing_attributes(hid_t dataset) {
  Attributes attributes;
  for (const char* key : packing_keys) {
    if (!has_attribute(dataset, key)) continue;
    const Id type(H5Aget_type(Id(H5Aopen(dataset, key, H5P_DEFAULT))));
    attributes[key] =
        why_not_an_attribute(type).empty() ? read_attribute(dataset, key, "") : AttributeValue();
  }
  if (has_attribute(dataset, netcdf_mark)) attributes[netcdf_mark] = {};
  return attributes;
}

void write_c_string(hid_t object, const std::string& key, const std::string& text) {
  const Id type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type, text.size() + 1));
  store_attribute(object, key, type, make_space({}), text.c_str());
}

void write_attribute(hid_t object, const std::string& key, const AttributeValue& value) {
  if (value.dtype) {
    store_attribute(object, key, hdf5_type(*value.dtype), make_space(value.shape),
                    value.bytes.data());
    return;
  }
  // Of fixed length, the only kind that programs which use MPI-IO can rewrite.
  const Id type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type, std::max<std::size_t>(value.bytes.size(), 1)));
  checked(H5Tset_strpad(type, H5T_STR_NULLPAD));
  checked(H5Tset_cset(type, encoding_of(value.bytes)));
  store_attribute(object, key, type, make_space({}), value.bytes.c_str());
}

bool copy_attribute(hid_t from, hid_t to, const std::string& key) {
  const hid_t opened = H5Aopen(from, key.c_str(), H5P_DEFAULT);
  if (opened < 0) return false;
  const Id attribute(opened);
  const Id type(H5Tcopy(Id(H5Aget_type(attribute))));  // A copy is tied to no file.
  if (checked(H5Tdetect_class(type, H5T_REFERENCE)) > 0) return false;
  const Id space(H5Aget_space(attribute));
  const AttributeElements elements(attribute, type, space);
  store_attribute(to, key, type, space, elements.bytes().data());
  return true;
}

}  // namespace shardwise::io
