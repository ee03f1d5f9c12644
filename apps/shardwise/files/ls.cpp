#include <fmt/format.h>
#include <shardwise/shardwise.hpp>

#include <algorithm>
#include <array>

#include "files/attributes.hpp"
#include "files/input.hpp"
#include "files/streaming.hpp"
#include "frame/display.hpp"
#include "frame/text.hpp"
#include "language/source.hpp"
#include "subcommands.hpp"

namespace shardwise::command {
namespace {

const char* storage_name(Storage storage) {
  constexpr std::array names = {"contiguous", "compact", "chunked", "virtual"};
  return names.at(static_cast<std::size_t>(storage));
}

struct FormatName {
  const char* key;
  const char* title;
};

FormatName format_name(FileFormat format) {
  constexpr std::array<FormatName, 5> names = {{{"hdf5", "HDF5"},
                                                {"npy", ".npy"},
                                                {"netcdf3", "netCDF-3"},
                                                {"npz", ".npz"},
                                                {"zarr", "Zarr"}}};
  return names.at(static_cast<std::size_t>(format));
}

// The files of a pattern may be read in boxes that are no chunks of theirs.
bool has_chunks(const EntryInfo& entry) {
  return entry.chunks && (!entry.join_axis || entry.storage == Storage::chunked);
}

std::string dataset_details(const EntryInfo& entry) {
  std::vector<std::string> details;
  if (!entry.fields.empty()) details.push_back("fields (" + join_words(entry.fields) + ')');
  if (entry.join_axis) details.push_back(fmt::format("joined along axis {}", *entry.join_axis));
  if (has_chunks(entry)) details.push_back("chunks " + shape_text(entry.chunks.value()));
  if (entry.shards) details.push_back("shards " + shape_text(*entry.shards));
  if (entry.storage == Storage::virtual_) details.emplace_back("virtual");
  for (const std::string& path : entry.external_files) {
    details.push_back(fmt::format("external '{}'", path));
  }
  if (entry.fortran_order) details.emplace_back("Fortran order");
  for (const std::string& filter : entry.filters) {
    const int level = filter == "gzip" ? entry.gzip : filter == "zstd" ? entry.zstd : 0;
    details.push_back(level > 0 ? fmt::format("{} {}", filter, level) : filter);
  }
  details.push_back(format_bytes(static_cast<double>(entry.stored_bytes)));
  return fmt::format("  {} {}, {}", entry.stored_type, shape_text(entry.shape),
                     join_words(details));
}

std::string entry_line(const EntryInfo& entry, const std::string& label) {
  std::string line = label;
  if (entry.kind == EntryKind::group && !line.ends_with('/')) line += '/';
  if (!entry.dimensions.empty()) {
    std::vector<std::string> names = entry.dimensions;
    std::ranges::replace(names, std::string(), std::string("?"));
    line += '(' + join_words(names) + ')';
  }
  if (entry.link != LinkKind::hard) line += " -> " + entry.link_target;
  if (entry.kind == EntryKind::dataset) line += dataset_details(entry);
  if (!entry.unreadable.empty() && entry.fields.empty())
    line += fmt::format("  [{}]", entry.unreadable);
  return printable(line);
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json entry_json(const EntryInfo& entry) {
  constexpr std::array kinds = {"group", "dataset", "other"};
  constexpr std::array links = {"hard", "soft", "external"};
  Json json = Json::object({{"name", entry.name},
                            {"kind", kinds.at(static_cast<std::size_t>(entry.kind))},
                            {"link", links.at(static_cast<std::size_t>(entry.link))},
                            {"target", text_or_null(entry.link_target)},
                            {"unreadable", text_or_null(entry.unreadable)},
                            {"damaged", entry.damaged}});
  if (entry.kind != EntryKind::dataset) return json;
  json.set("shape", shape_json(entry.shape));
  json.set("dimensions", entry.dimensions);
  json.set("fields", entry.fields);
  json.set("join_axis", entry.join_axis);
  json.set("dtype", entry.dtype ? Json(dtype_name(*entry.dtype)) : Json());
  json.set("stored_type", entry.stored_type);
  json.set("storage", storage_name(entry.storage));
  json.set("external_files", entry.external_files);
  json.set("fortran_order", entry.fortran_order);
  json.set("chunks", has_chunks(entry) ? shape_json(entry.chunks.value()) : Json());
  json.set("shards", entry.shards ? shape_json(*entry.shards) : Json());
  json.set("filters", entry.filters);
  json.set("gzip", entry.gzip);
  json.set("zstd", entry.zstd);
  json.set("unlimited_axes", entry.unlimited_axes);
  json.set("stored_bytes", entry.stored_bytes);
  return json;
}

class Ls final : public FileCommand {
  void declare_own(Arguments& arguments) override {
    arguments.positional("FILE", &name_,
                         "A file, a Zarr store or a pattern in quotes; or FILE:/group",
                         Arguments::Need::required);
    options_.declare_join_axis(arguments);
    arguments.examples("  shardwise ls run.h5\n  shardwise ls 'tas_*.nc'");
  }

  Status run(const Session& session) override {
    const ArrayName name = find_array_name(session.comm(), name_);
    const File file = File::open(session.comm(), name.file);
    const bool is_npy = file.format() == FileFormat::npy;
    const std::string top = name.path + name.fields + name.selection;
    const InfoOptions options{.join_axis = options_.join_axis};
    const std::vector<EntryInfo> entries =
        is_npy ? std::vector{file.info(top, options)} : file.walk(top.empty() ? "/" : top, options);
    const EntryInfo& first = entries.front();
    if (first.link == LinkKind::hard && first.kind != EntryKind::dataset &&
        !first.unreadable.empty() && (first.damaged || first.name == "/")) {
      throw FileError(fmt::format("cannot list {}: {}", in_quotes(name_), first.unreadable));
    }
    Json listed = Json::array();
    std::string text;
    {
      Progress progress(session.comm());
      for (const EntryInfo& entry : entries) {
        progress.update(entry.name, static_cast<double>(&entry - entries.data()),
                        static_cast<double>(entries.size()));
        if (session.json()) {
          listed.push(with_attributes(file, entry));
        } else {
          text += branch(file, entry, is_npy ? name.text() : first.name);
        }
      }
    }
    const FormatName format = format_name(file.format());
    if (!session.json() && first.name == "/") {
      text.insert(text.find('\n'), fmt::format("  {}", format.title));
    }
    session.report(Json::object({{"file", name.file}, {"format", format.key}, {"entries", listed}}),
                   text);
    if (const auto damaged = std::ranges::find(entries, true, &EntryInfo::damaged);
        damaged != entries.end()) {
      throw FileError(fmt::format("{} is damaged, first at {}, so the listing is not complete",
                                  in_quotes(name.file), in_quotes(damaged->name)));
    }
    return Status::done;
  }

  static Json with_attributes(const File& file, const EntryInfo& entry) {
    Json attributes = Json::object();
    for (const AttributeInfo& attribute : entry.attributes) {
      attributes.set(attribute.key, attribute.unreadable.empty()
                                        ? attribute_json(file.attribute(entry.name, attribute.key))
                                        : Json::object({{"unreadable", attribute.unreadable}}));
    }
    Json json = entry_json(entry);
    json.set("attributes", std::move(attributes));
    return json;
  }

  // The entry's line and its attributes', indented by its depth under `top`.
  static std::string branch(const File& file, const EntryInfo& entry, const std::string& top) {
    const bool is_top = !entry.name.starts_with('/') || entry.name == top;
    const auto depth = is_top ? 0
                              : std::ranges::count(entry.name, '/') - std::ranges::count(top, '/') +
                                    (top == "/" ? 1 : 0);
    const std::string indent(2 * depth, ' ');
    std::string text =
        indent + entry_line(entry, is_top ? top : entry.name.substr(entry.name.rfind('/') + 1)) +
        '\n';
    for (const AttributeInfo& attribute : entry.attributes) {
      const std::string value = attribute.unreadable.empty()
                                    ? attribute_text(file.attribute(entry.name, attribute.key))
                                    : '[' + printable(attribute.unreadable) + ']';
      text += fmt::format("{}  @{} = {}\n", indent, printable(attribute.key), value);
    }
    return text;
  }

  std::string name_;
  InputOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_ls() { return std::make_unique<Ls>(); }

}  // namespace shardwise::command
