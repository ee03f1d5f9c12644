#include "io/format/writer.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace shardwise::io {
namespace {

[[noreturn]] void throw_nameless() {
  throw std::logic_error("a call that needs names has reached a format without them");
}

}  // namespace

Reader& Writer::contents() { throw_nameless(); }
void Writer::create_group(const std::string& /*name*/) { throw_nameless(); }
void Writer::remove(const std::string& /*name*/) { throw_nameless(); }
Target Writer::resizable(const std::string& /*name*/, int /*axis*/, bool /*grows*/) {
  throw_nameless();
}
void Writer::resize(Target& /*target*/) { throw_nameless(); }

void Writer::set_attribute(const std::string& /*name*/, const std::string& /*key*/,
                           const AttributeValue& /*value*/) {
  throw_nameless();
}

void Writer::store_per_rank(Steps& /*steps*/, const std::vector<Target>& /*targets*/,
                            const graph::NodePtr& /*node*/) {
  throw_nameless();
}

bool Writer::copy_attribute(const std::string& name, Reader& source, const std::string& source_name,
                            const std::string& key) {
  AttributeValue value;
  try {
    value = source.attribute(source_name, key);
  } catch (const FileError&) {
    return false;
  }
  try {
    set_attribute(name, key, value);
  } catch (const ArgumentError&) {
    return false;
  }
  return true;
}

void Writer::require_room(const std::string& name, bool overwrite, bool replaces_group) {
  Reader& file = contents();
  if (!file.contains(name)) return;
  const EntryInfo old = file.describe(name, {.unpack = false});
  if (old.kind == EntryKind::group && old.link == LinkKind::hard && !replaces_group) {
    throw FileError(fmt::format(
        "{} exists already, as a group that holds {}; choose another name, or remove() it first",
        file.mention(name), some_of(file.members(name))));
  }
  if (overwrite) return;
  throw FileError(fmt::format("{} exists already; choose another name, or ask to overwrite",
                              file.mention(name)));
}

}  // namespace shardwise::io
