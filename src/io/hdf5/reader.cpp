#include "io/hdf5/reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/format/format.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/field.hpp"
#include "io/hdf5/matlab.hpp"
#include "io/hdf5/names.hpp"
#include "io/hdf5/netcdf.hpp"
#include "io/hdf5/variable.hpp"

namespace shardwise::io {
namespace {

// HDF5 gives 0 both for nothing stored and for an index of chunks that it cannot follow.
std::int64_t stored_bytes_of(hid_t dataset) {
  const hsize_t bytes = H5Dget_storage_size(dataset);
  if (bytes == 0 && H5Eget_num(H5E_DEFAULT) > 0) throw_hdf5_error();
  return static_cast<std::int64_t>(bytes);
}

void describe_group(EntryInfo& info, hid_t group, std::optional<bool> unpack) {
  info.kind = EntryKind::group;
  if (unpack == false || !is_in_matlab_file(group)) return;
  info.stored_type = unreadable_matlab_type(group);
  info.fortran_order = info.stored_type.empty();
  if (info.stored_type.empty()) return;
  // To MATLAB it is one variable, and its members would pass for arrays.
  info.kind = EntryKind::dataset;
  info.unreadable = why_not_matlab_array(info.stored_type, info.name);
}

}  // namespace

Hdf5Reader::Hdf5Reader(const Source& source)
    : Reader(source.place.label),
      own_session_(std::make_unique<Session>(source.file, source.place.path)),
      session_(*own_session_) {}

Hdf5Reader::Hdf5Reader(const Session& editor) : Reader(editor.label()), session_(editor) {}

bool Hdf5Reader::contains(const std::string& name) {
  return name_exists(session_, name) && !is_hidden(session_, name);
}

std::vector<std::string> Hdf5Reader::members(const std::string& group) {
  const Id object = open_object(session_, group);
  if (H5Iget_type(object) != H5I_GROUP)
    throw FileError(fmt::format("{} is not a group", mention(group)));
  std::vector<std::string> names = members_of(object);
  std::erase_if(names, [&](const std::string& name) {
    return is_hidden(session_, member_name(group, name));
  });
  return names;
}

EntryInfo Hdf5Reader::describe(const std::string& name, const InfoOptions& options) {
  const FieldName parts = find_field(name);
  require_name(session_, parts.table);
  EntryInfo info{.name = name};
  try {
    const Id object = open_variable(session_, parts.table);
    const H5I_type_t type = H5Iget_type(object);
    std::vector<AttributeInfo> attributes;
    bool has_damaged_attributes = false;
    try {
      // Those of a table are not its fields'.
      if (parts.fields.empty()) attributes = describe_attributes(object);
      std::erase_if(attributes,
                    [&](const AttributeInfo& one) { return is_bookkeeping(object, one.key); });
    } catch (const Hdf5Error& error) {
      attributes = {{"", why_unopenable(error)}};  // One that HDF5 cannot decode hides them all.
      has_damaged_attributes = means_damage(error);
    }
    if (type == H5I_DATASET || !parts.fields.empty()) {
      info = open(name, options)->info();
      info.stored_bytes = stored_bytes_of(object);
      if (info.kind == EntryKind::dataset) info.dimensions = dimension_names(object);
      if (!info.dimensions.empty()) info.dimensions.resize(info.shape.size());
    } else if (type == H5I_GROUP) {
      describe_group(info, object, options.unpack);
    } else {
      info.unreadable = "it is a named datatype";
    }
    info.attributes = std::move(attributes);
    info.damaged = has_damaged_attributes;
  } catch (const Hdf5Error& error) {
    record_failure(info, error);
  } catch (const DamagedObject& error) {
    info.unreadable = error.what();
    info.damaged = true;
  } catch (const FileError& error) {
    info.unreadable = error.what();
  }
  Link link = link_at(session_, parts.table);
  info.link = link.kind;
  info.link_target = std::move(link.target);
  return info;
}

AttributeValue Hdf5Reader::attribute(const std::string& name, const std::string& key) {
  return read_attribute(open_variable(session_, name), key, mention(name));
}

std::map<std::string, std::int64_t> Hdf5Reader::dimensions(const std::string& group) {
  std::vector<const Dimension*> seen;
  for (const auto& [address, dimension] : dimensions_in_file_of(session_.id()).all()) {
    if (is_within(group, parent_name(dimension.name))) seen.push_back(&dimension);
  }
  // That of an inner group hides another of the same name.
  std::ranges::sort(seen, {}, [](const Dimension* one) { return one->name.size(); });
  std::map<std::string, std::int64_t> lengths;
  for (const Dimension* dimension : seen) lengths[base_name(dimension->name)] = dimension->length;
  return lengths;
}

std::unique_ptr<StoredArray> Hdf5Reader::open(const std::string& name, const InfoOptions& options) {
  const FieldName parts = find_field(name);
  if (!parts.fields.empty()) return std::make_unique<Field>(session_, name, parts);
  auto variable = std::make_unique<Variable>(session_, name, options.unpack, [&](hid_t dataset) {
    return own_session_ ? &dimensions_in_file_of(dataset) : nullptr;
  });
  if (variable->info().stored_type == "array")
    return std::make_unique<Field>(session_, name, parts);
  return variable;
}

std::string Hdf5Reader::identity_of_group(const std::string& name) {
  const Identity identity = identity_of(open_object(session_, name));
  return fmt::format("{} {} {}", identity.file, identity.address[0], identity.address[1]);
}

const Dimensions& Hdf5Reader::dimensions_in_file_of(hid_t object) {
  return dimensions_.try_emplace(identity_of(object).file, object).first->second;
}

std::vector<std::string> Hdf5Reader::dimension_names(hid_t dataset) {
  std::vector<std::string> names;
  if (!own_session_ || !has_dimensions(dataset)) return names;
  for (const Dimension* dimension : dimensions_in_file_of(dataset).of(dataset)) {
    names.push_back(dimension != nullptr ? base_name(dimension->name) : "");
  }
  return names;
}

std::unique_ptr<Reader> read_hdf5(Source& source) { return std::make_unique<Hdf5Reader>(source); }

}  // namespace shardwise::io
