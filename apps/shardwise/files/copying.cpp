#include "files/copying.hpp"

#include <fmt/format.h>

#include "files/destination.hpp"
#include "files/given_attributes.hpp"
#include "files/placement.hpp"
#include "frame/display.hpp"
#include "frame/text.hpp"

namespace shardwise::command {
namespace {

// A coordinate may have come along with an array that was copied before.
bool has_come_already(Output& output, const std::string& name, const Joined& source,
                      const std::optional<std::string>& dtype) {
  if (output.is_new() || output.options().force || output.only_name() ||
      !output.file().contains(name)) {
    return false;
  }
  const Input held = output.held(name);
  if (!held.is_readable() || !belongs_to_others(held)) return false;
  if (dtype && parse_dtype(*dtype) != held.dtype()) return false;
  const bool is_as_stored = source.first().options().no_unpack;
  return source.why_unlike(output.held(name, {.no_unpack = is_as_stored})).empty();
}

void take_file_attributes(Output& output, const File& source, std::vector<std::string> except) {
  if (!output.is_new() || !(output.is_netcdf() || output.is_zarr()) ||
      source.format() == FileFormat::npy) {
    return;
  }
  const EntryInfo root = source.info("/");
  if (root.kind != EntryKind::group) return;
  // These speak of what else the source holds.
  for (const auto& [key, unreadable] : root.attributes) {
    if (key == "coordinates" || key.starts_with("shardwise_")) except.push_back(key);
  }
  output.file().copy_attributes("/", source, "/", except);
}

}  // namespace

void CopyOptions::declare(Arguments& arguments) {
  output.declare(arguments);
  storage.declare(arguments);
  input.declare(arguments);
  input.declare_block(arguments);
}

Written write_copy(const Session& session, const std::string& destination,
                   const CopyOptions& options, const Coordinates& source, const FilesRead& inputs,
                   std::vector<std::string> except_of_file) {
  const Joined& array = source.array();
  Output output(session, destination, options.output, inputs);
  const std::string name =
      output.only_name().value_or(destination_name(output.path(), array.first().own_name()));
  const GivenAttributes given(output, {name});
  const bool is_again = has_come_already(output, name, array, options.storage.dtype);
  if (!is_again) output.claim(name);

  Placement placement(session, output, {{name, array.extents()}});
  const std::vector<std::string>& own = source.variables[0].dimensions;
  if (placement.announce(name, own.size() == 1 ? own[0] : "") && !array.first().is_whole()) {
    placement.forbid_reordering(name, array.first());
  }
  const Placement::Labels labels = placement.bring(source, name);
  Destination stored(session, output, name, array, options.storage,
                     placement.final_dimensions(name, labels.dimensions));
  if (is_again) output.keep_attributes(name, {});
  if (!array.disputed().empty()) {
    session.note("these attributes differ between the sources, and are left out: " +
                 printable(join_words(array.disputed())));
  }
  stored.take_attributes(source.variables[0].naming_keys());
  for (const auto& [key, text] : labels.attributes) output.file().set_attribute(name, key, text);
  take_file_attributes(output, array.first().file(), std::move(except_of_file));
  stored.fill();
  given.apply(output, options.input);
  output.file().commit();

  return {Json::object({{"file", output.file_name()},
                        {"dataset", name.empty() ? Json() : Json(name)},
                        {"dtype", dtype_name(stored.dtype())},
                        {"shape", array.extents()}}),
          printable(fmt::format("{}  {} {}", ArrayName{output.file_name(), name}.text(),
                                dtype_name(stored.dtype()), shape_text(array.extents())))};
}

}  // namespace shardwise::command
