#include "io/hdf5/names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace shardwise::io {
namespace {

bool has_link(const Session& session, const std::string& name) {
  return H5Lexists(session.id(), name.c_str(), H5P_DEFAULT) > 0;
}

void refuse_external_links(const Session& session, const std::string& name) {
  for (const std::string& step : names_on_the_way(name)) {
    if (!has_link(session, step)) return;
    if (const Link link = link_at(session, step); link.kind == LinkKind::external) {
      throw FileError(fmt::format("{} is a link to {}; open that file to change what it holds",
                                  session.mention(step), core::quote(link.target)));
    }
  }
}

// netCDF will not write to a file in which a group does not track the order of its links.
Id group_creation(hid_t parent) {
  const Id model(H5Gget_create_plist(parent));
  unsigned order = 0;
  unsigned attribute_order = 0;
  checked(H5Pget_link_creation_order(model, &order));
  checked(H5Pget_attr_creation_order(model, &attribute_order));
  Id creation(H5Pcreate(H5P_GROUP_CREATE));
  checked(H5Pset_obj_track_times(creation, false));
  checked(H5Pset_link_creation_order(creation, order));
  checked(H5Pset_attr_creation_order(creation, attribute_order));
  return creation;
}

}  // namespace

bool name_exists(const Session& session, const std::string& name) {
  return std::ranges::all_of(names_on_the_way(name),
                             [&](const std::string& step) { return has_link(session, step); });
}

void require_name(const Session& session, const std::string& name) {
  for (const std::string& step : names_on_the_way(name)) {
    if (has_link(session, step)) continue;
    const std::string parent = parent_name(step);
    const Id object = open_object(session, parent);
    throw FileError(
        {Cause::missing_name},
        fmt::format("there is no {}; {} {}", session.mention(name), core::quote(parent),
                    H5Iget_type(object) == H5I_GROUP ? "holds " + some_of(members_of(object))
                                                     : "is not a group"));
  }
}

Id open_object(const Session& session, const std::string& name) {
  try {
    return Id(H5Oopen(session.id(), name.c_str(), H5P_DEFAULT));
  } catch (const Hdf5Error& error) {
    require_name(session, name);
    const Link link = link_at(session, name);
    const bool dangles = link.kind != LinkKind::hard &&
                         H5Oexists_by_name(session.id(), name.c_str(), H5P_DEFAULT) <= 0;
    if (dangles) {
      throw FileError(fmt::format("{} is a link to {}, which is missing or cannot be opened",
                                  session.mention(name), core::quote(link.target)));
    }
    const std::string message =
        fmt::format("cannot open {}: {}", session.mention(name), why_unopenable(error));
    if (means_damage(error)) throw DamagedObject(message);
    throw FileError(message);
  }
}

Id open_hard_link(hid_t group, const std::string& name) {
  H5L_info_t link{};
  const bool is_hard =
      H5Lget_info(group, name.c_str(), &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_HARD;
  const hid_t object = is_hard ? H5Oopen(group, name.c_str(), H5P_DEFAULT) : -1;
  return object < 0 ? Id() : Id(object);
}

std::vector<std::string> members_of(hid_t group) {
  std::vector<std::string> names;
  checked(
      H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name<H5L_info_t>, &names));
  std::ranges::sort(names);
  return names;
}

Link link_at(const Session& session, const std::string& name) {
  if (name == "/") return {};
  H5L_info_t info{};
  checked(H5Lget_info(session.id(), name.c_str(), &info, H5P_DEFAULT));
  if (info.type != H5L_TYPE_SOFT && info.type != H5L_TYPE_EXTERNAL) return {};
  std::vector<char> value(info.u.val_size + 1);
  checked(H5Lget_val(session.id(), name.c_str(), value.data(), info.u.val_size, H5P_DEFAULT));
  if (info.type == H5L_TYPE_SOFT) return {LinkKind::soft, value.data()};
  const char* file = nullptr;
  const char* path = nullptr;
  checked(H5Lunpack_elink_val(value.data(), info.u.val_size, nullptr, &file, &path));
  return {LinkKind::external, fmt::format("{}:{}", file, full_name(path))};
}

Id open_for_editing(const Session& session, const std::string& name) {
  refuse_external_links(session, name);
  return open_object(session, name);
}

void make_groups(const Session& session, const std::string& name) {
  refuse_external_links(session, name);
  for (const std::string& step : names_on_the_way(name)) {
    if (!has_link(session, step)) {
      const Id creation = group_creation(open_object(session, parent_name(step)));
      const Id group(
          H5Gcreate2(session.id(), step.c_str(), link_creation(step), creation, H5P_DEFAULT));
    } else if (H5Iget_type(open_object(session, step)) != H5I_GROUP) {
      throw FileError(fmt::format("{} is not a group; choose another name", session.mention(step)));
    }
  }
}

void remove_name(const Session& session, const std::string& name) {
  refuse_external_links(session, parent_name(name));
  require_name(session, name);
  checked(H5Ldelete(session.id(), name.c_str(), H5P_DEFAULT));
}

Id link_creation(const std::string& name) {
  Id creation(H5Pcreate(H5P_LINK_CREATE));
  checked(H5Pset_char_encoding(creation, encoding_of(name.substr(name.rfind('/')))));
  return creation;
}

H5T_cset_t encoding_of(std::string_view text) {
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  return is_ascii ? H5T_CSET_ASCII : H5T_CSET_UTF8;
}

bool means_damage(const Hdf5Error& error) {
  const auto says = [reason = std::string_view(error.what())](std::string_view words) {
    return reason.find(words) != std::string_view::npos;
  };
  // The messages within an object's header get new versions; headers, heaps and trees have not.
  if (says("object header version") || says("heap") || says("tree") || says("node")) return true;
  return !says("version") && !says("unknown datatype class");
}

std::string why_unopenable(const Hdf5Error& error) {
  const std::string_view reason = error.what();
  if (means_damage(error)) {
    return fmt::format("HDF5 reports \"{}\", so the file may be damaged", reason);
  }
  return fmt::format(
      "it is in a newer format than HDF5 {}.{}.{} reads (\"{}\"); build Shardwise with a newer "
      "HDF5",
      H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE, reason);
}

void record_failure(EntryInfo& info, const Hdf5Error& error) {
  info.unreadable = why_unopenable(error);
  info.damaged = means_damage(error);
}

}  // namespace shardwise::io
