#include "io/format/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "array/handle.hpp"
#include "io/hdf5/names.hpp"
#include "io/transfer/strided_copy.hpp"

namespace shardwise::io {

core::Dims StoredArray::shape_in_file() const {
  core::Dims shape = core::to_dims(info_.shape);
  if (info_.fortran_order) std::ranges::reverse(shape);
  return shape;
}

core::Dims StoredArray::grain() const {
  core::Dims chunks = info_.chunks ? core::to_dims(*info_.chunks) : core::Dims();
  if (info_.fortran_order) std::ranges::reverse(chunks);
  return chunks;
}

void StoredArray::apply_conventions(const Attributes& attributes, Origin origin,
                                    std::optional<bool> unpack) {
  origin_ = origin == Origin::plain && attributes.contains(netcdf_mark) ? Origin::cf : origin;
  if (unpack == false || !info_.dtype || !info_.unreadable.empty()) return;
  if (origin_ == Origin::plain && unpack != true &&
      !asks_for_unpacking(packing_keys_of(attributes))) {
    return;
  }
  FoundPacking found = find_packing(attributes, *info_.dtype, origin_);
  if (!found.packing) return;
  uses_default_fill_ = found.uses_default_fill;
  info_.dtype = found.packing->unpacked;
  info_.packing = std::move(found.packing);
  if (!found.unreadable.empty()) {
    info_.unreadable = fmt::format("{}; {}", found.unreadable, read_as_stored);
  }
}

Array read_values(StoredArray& array, const core::Slice& slice) {
  const graph::NodePtr node =
      graph::allocate(Device::cpu(), array.stored_dtype(), counts_of(slice));
  array.read(slice, node->data);
  const Array stored = arrays::make_array(node);
  return array.info().packing ? unpack(stored, *array.info().packing) : stored;
}

std::vector<EntryInfo> Reader::walk(const std::string& name, const InfoOptions& options) {
  std::vector<EntryInfo> entries;
  std::set<std::string> entered;
  for (std::vector<std::string> waiting = {name}; !waiting.empty();) {
    entries.push_back(describe(waiting.back(), options));
    waiting.pop_back();
    EntryInfo& entry = entries.back();
    const bool is_start = entries.size() == 1;
    if (entry.kind != EntryKind::group || (entry.link != LinkKind::hard && !is_start)) continue;
    if (!entered.insert(identity_of_group(entry.name)).second) continue;
    std::vector<std::string> names;
    try {
      names = members(entry.name);
    } catch (const Hdf5Error& error) {
      record_failure(entry, error);
    }
    for (std::size_t i = names.size(); i-- > 0;)
      waiting.push_back(member_name(entry.name, names[i]));
  }
  return entries;
}

std::map<std::string, std::int64_t> Reader::dimensions(const std::string& group) {
  std::map<std::string, std::int64_t> lengths;
  if (!contains(group) || describe(group, {}).kind != EntryKind::group) return lengths;
  for (const std::string& member : members(group)) {
    const EntryInfo entry = describe(member_name(group, member), {.unpack = false});
    for (int axis = 0; axis < std::ssize(entry.dimensions); ++axis) {
      if (entry.dimensions[axis].empty()) continue;
      std::int64_t& length = lengths[entry.dimensions[axis]];
      length = std::max(length, entry.shape[axis]);
    }
  }
  return lengths;
}

FieldName Reader::find_field(const std::string& name) {
  FieldName parts = split_fields(name);
  return parts.fields.empty() || contains(name) ? FieldName{name} : parts;
}

}  // namespace shardwise::io
