#include "io/format/plain_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace shardwise::io {

PlainReader::Node PlainReader::require(const std::string& name) {
  if (std::optional<Node> node = find(name)) return std::move(*node);
  std::string parent = "/";
  for (const std::string& step : names_on_the_way(name)) {
    if (!contains(step)) break;
    parent = step;
  }
  const bool is_group = find(parent).value_or(Node{EntryKind::other}).kind == EntryKind::group;
  throw FileError({Cause::missing_name},
                  fmt::format("there is no {}; {} {}", mention(name), core::quote(parent),
                              is_group ? "holds " + some_of(members(parent)) : "is not a group"));
}

std::vector<std::string> PlainReader::members(const std::string& group) {
  if (require(group).kind != EntryKind::group) {
    throw FileError(fmt::format("{} is not a group", mention(group)));
  }
  std::vector<std::string> names = members_of_group(group);
  std::ranges::sort(names);
  return names;
}

EntryInfo PlainReader::describe(const std::string& name, const InfoOptions& options) {
  const FieldName parts = find_field(name);
  const Node node = require(parts.table);
  EntryInfo info{
      .name = name, .kind = node.kind, .unreadable = node.unreadable, .damaged = node.damaged};
  if (node.kind == EntryKind::dataset || !parts.fields.empty()) info = open(name, options)->info();
  if (!parts.fields.empty()) return info;
  for (const auto& entry : node.attributes) info.attributes.push_back({entry.first});
  return info;
}

AttributeValue PlainReader::attribute(const std::string& name, const std::string& key) {
  const Node node = require(name);
  if (const auto found = node.attributes.find(key); found != node.attributes.end()) {
    return found->second;
  }
  std::vector<std::string> keys;
  for (const auto& entry : node.attributes) keys.push_back(entry.first);
  throw FileError({Cause::missing_name},
                  fmt::format("{} has no attribute {}; it has {}", mention(name), core::quote(key),
                              some_of(keys)));
}

std::unique_ptr<StoredArray> PlainReader::open(const std::string& name,
                                               const InfoOptions& options) {
  const FieldName parts = find_field(name);
  const Node node = require(parts.table);
  if (node.kind == EntryKind::group) {
    throw FileError(fmt::format("{} is a group, not a dataset; it holds {}", mention(parts.table),
                                some_of(members(parts.table))));
  }
  if (node.kind == EntryKind::other) {
    throw FileError(fmt::format("cannot read {}: {}", mention(parts.table), node.unreadable));
  }
  return open_array(name, parts, node, options);
}

}  // namespace shardwise::io
