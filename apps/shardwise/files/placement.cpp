#include "files/placement.hpp"

#include <fmt/format.h>
#include <shardwise/creation.hpp>

#include <algorithm>

#include "files/destination.hpp"
#include "frame/text.hpp"
#include "language/source.hpp"

namespace shardwise::command {
namespace {

std::string numbered(const std::string& name, int number) {
  return number == 1 ? name : fmt::format("{}_{}", name, number);
}

}  // namespace

/// The names that the dimensions and variables of one source get. Each is decided, and written,
/// when it is first asked for. So the bounds of a coordinate that is there already do not come.
class Placement::Arrival {
 public:
  Arrival(Placement& place, const Coordinates& source, const std::string& path,
          const std::vector<std::string>& taken)
      : place_(place), output_(place.output_), source_(source), taken_(taken.begin(), taken.end()) {
    if (path.empty()) return;
    const std::string& name = variables_[0] = base_of(path);
    const std::vector<std::string>& own = source.variables[0].dimensions;
    if (place.coordinates_.contains(name) && !own.empty()) dimensions_[own[0]] = name;
  }

  std::vector<std::string> dimensions_of(std::size_t index) {
    std::vector<std::string> names = source_.variables[index].dimensions;
    for (std::string& name : names) {
      if (!name.empty()) name = dimension_name(name);
    }
    return names;
  }

  std::map<std::string, std::string> attributes_of(std::size_t index) {
    std::map<std::string, std::string> attributes;
    const auto comes = [&](const Coordinates::Mention& mention) {
      return mention.variable && source_.variables[*mention.variable].comes;
    };
    for (const auto& [key, mentions] : source_.variables[index].mentions) {
      if (!is_plain_list(key) && !std::ranges::all_of(mentions, comes)) continue;
      std::vector<std::string> words;
      for (const Coordinates::Mention& mention : mentions) {
        if (!comes(mention)) continue;
        words.push_back(mention.before + variable_name(mention.variable.value()) + mention.after);
      }
      if (!words.empty()) attributes[key] = join_words(words, " ");
    }
    return attributes;
  }

 private:
  std::string path_of(const std::string& name) const { return member_of(place_.group_, name); }
  bool holds(const std::string& name) const { return output_.file().contains(path_of(name)); }

  bool agrees(std::size_t index, const Input& held) const {
    const Joined& values = source_.variables[index].values;
    const Input& first = values.first();
    if (values.count() == 1 && first.is_whole() && first.stored().name == held.stored().name &&
        output_.is_file_of(first)) {
      return true;
    }
    if (source_.variables[index].is_mapping) {
      return held.stored().kind == EntryKind::dataset && have_same_attributes(first, held);
    }
    return held.is_readable() && values.why_unlike(held).empty();
  }

  std::string dimension_name(const std::string& dimension) {
    if (const auto known = dimensions_.find(dimension); known != dimensions_.end())
      return known->second;
    const std::optional<std::size_t> coordinate = source_.coordinate_of(dimension);
    const std::int64_t length = source_.dimensions.at(dimension).length;
    for (int number = 1;; ++number) {
      std::string name = numbered(dimension, number);
      if (taken_.contains(name)) continue;
      const Fit fit = fit_of(dimension, name);
      if (fit == Fit::none) continue;
      dimensions_[dimension] = name;
      taken_.insert(name);
      if (place_.lengths_.emplace(name, length).second) place_.new_dimensions_.insert(name);
      if (coordinate && fit == Fit::vacant) write(*coordinate, name, {name});
      return name;
    }
  }

  enum class Fit { none, shared, vacant };

  Fit fit_of(const std::string& dimension, const std::string& name) const {
    const std::optional<std::size_t> coordinate = source_.coordinate_of(dimension);
    const std::int64_t length = source_.dimensions.at(dimension).length;
    const auto shared_if = [](bool agreed) { return agreed ? Fit::shared : Fit::none; };
    if (const auto result = place_.coordinates_.find(name); result != place_.coordinates_.end()) {
      const std::optional<Input>& former = result->second;
      return shared_if(
          place_.arrays_.at(name)[0] == length &&
          (!former ||
           (coordinate && source_.variables[*coordinate].values.why_unlike(*former).empty())));
    }
    // netCDF allows lat(time, lat), so a copy of that stays so.
    const bool is_namesake = !coordinate && variables_.contains(0) && variables_.at(0) == name &&
                             source_.variables[0].name() == name;
    if (place_.arrays_.contains(name) && !is_namesake) return Fit::none;
    if (const auto known = place_.lengths_.find(name); known != place_.lengths_.end()) {
      return shared_if(known->second == length && is_same_dimension(dimension, name));
    }
    if (is_namesake || !holds(name)) return Fit::vacant;
    // HDF5 makes a dimension scale of a plain dataset.
    const Input held = output_.held(path_of(name));
    return shared_if(coordinate && !output_.is_zarr() && held.dimensions().empty() &&
                     held.stored().link == LinkKind::hard && agrees(*coordinate, held));
  }

  /// For one of the same length that the output has as `name`.
  bool is_same_dimension(const std::string& dimension, const std::string& name) const {
    const Coordinates::Dimension& own = source_.dimensions.at(dimension);
    const std::string path = coordinate_path(output_.file(), place_.group_, name);
    if (const std::optional<std::size_t> coordinate = source_.coordinate_of(dimension)) {
      return !path.empty() && agrees(*coordinate, output_.held(path));
    }
    const bool is_home = name == dimension && !place_.new_dimensions_.contains(name) &&
                         output_.is_file_of(source_.array().first());
    if (is_home) return own.is_whole && path == own.path;
    if (!path.empty()) return false;
    // Without a coordinate of its own, it is known by others, such as the latitudes of stations.
    for (std::size_t index = 1; index < source_.variables.size(); ++index) {
      const Coordinates::Variable& variable = source_.variables[index];
      if (variable.comes && variable.is_coordinate &&
          std::ranges::count(variable.dimensions, dimension) > 0 && is_contradicted(index, name)) {
        return false;
      }
    }
    return true;
  }

  bool is_contradicted(std::size_t index, const std::string& dimension) const {
    bool has_rival = false;
    const std::string name = source_.variables[index].name();
    for (int number = 1; holds(numbered(name, number)); ++number) {
      const Input held = output_.held(path_of(numbered(name, number)));
      if (std::ranges::count(held.stored().dimensions, dimension) == 0) continue;
      if (agrees(index, held)) return false;
      has_rival = true;
    }
    return has_rival;
  }

  std::string variable_name(std::size_t index) {
    const Coordinates::Variable& variable = source_.variables[index];
    if (index > 0 && variable.dimensions.size() == 1 &&
        source_.coordinate_of(variable.dimensions[0]) == index) {
      return dimension_name(variable.dimensions[0]);
    }
    // The attributes of its dimensions' coordinates may name it too.
    const std::vector<std::string> dimensions = dimensions_of(index);
    if (const auto known = variables_.find(index); known != variables_.end()) return known->second;
    for (int number = 1;; ++number) {
      std::string name = numbered(variable.name(), number);
      if (place_.arrays_.contains(name) || place_.lengths_.contains(name)) continue;
      if (!holds(name)) {
        write(index, name, dimensions);
        return name;
      }
      const Input held = output_.held(path_of(name));
      if (held.dimensions() == dimensions && agrees(index, held)) return variables_[index] = name;
    }
  }

  void write(std::size_t index, const std::string& name,
             const std::vector<std::string>& dimensions) {
    variables_[index] = name;
    const Joined& values = source_.variables[index].values;
    const Input& first = values.first();
    File& file = output_.file();
    if (first.is_readable()) {
      Destination destination(place_.session_, output_, path_of(name), values,
                              {.keeps_chunks = false}, dimensions);
      destination.take_attributes(source_.variables[index].naming_keys());
      destination.fill();
    } else {
      file.write(path_of(name), zeros({}, {.dtype = int32, .device = Device::cpu()}));
      file.copy_attributes(path_of(name), first.file(), first.stored().name, {"_FillValue"});
    }
    for (const auto& [key, text] : attributes_of(index))
      file.set_attribute(path_of(name), key, text);
  }

  Placement& place_;
  Output& output_;
  const Coordinates& source_;
  std::set<std::string> taken_;
  std::map<std::string, std::string> dimensions_;
  std::map<std::size_t, std::string> variables_;
};

Placement::Placement(const Session& session, Output& output,
                     const std::map<std::string, Extents>& arrays)
    : session_(session), output_(output), group_(group_of(arrays.begin()->first)) {
  File& file = output.file();
  for (const auto& [path, extents] : arrays) {
    arrays_[base_of(path)] = extents;
    if (output.is_new() || output.only_name() || !file.contains(path)) continue;
    const EntryInfo old = file.info(path);
    if (old.dimensions != std::vector{base_of(path)}) replaced_variables_.insert(base_of(path));
    // The dimensions that only it had are then free to get other lengths.
    if (!old.dimensions.empty() && old.shape != Shape(extents)) file.remove(path);
  }
  if (output.is_new() || output.only_name()) return;
  lengths_ = file.dimensions(group_);
  if (group_ == "/" || output.is_zarr()) return;
  for (const auto& [name, length] : file.dimensions(group_of(group_))) {
    if (!file.contains(member_of(group_, name))) outer_dimensions_.insert(name);
  }
}

bool Placement::announce(const std::string& path, const std::string& dimension,
                         std::optional<Input> former) {
  const std::string name = base_of(path);
  const Extents& extents = arrays_.at(name);
  const bool names_dimension = lengths_.contains(name) && !outer_dimensions_.contains(name);
  const bool is_coordinate =
      extents.size() == 1 && !name.empty() &&
      (dimension == name || (names_dimension && !lengths_.contains(dimension)));
  const bool spoils = is_coordinate ? lengths_.contains(name) && lengths_.at(name) != extents[0]
                                    : names_dimension && !replaced_variables_.contains(name);
  if (spoils) {
    throw ArgumentError(fmt::format(
        "{} has a dimension {}, and only its coordinate, with {} values along it, can have that "
        "name; choose another",
        in_quotes(output_.file_name()), in_quotes(name), lengths_.at(name)));
  }
  if (is_coordinate) coordinates_[name] = dimension == name ? std::move(former) : std::nullopt;
  return is_coordinate;
}

void Placement::forbid_reordering(const std::string& path, const Input& source) const {
  const std::string name = base_of(path);
  if (source.stored().name != member_of(group_, name) || !output_.is_file_of(source)) return;
  const File& file = output_.file();
  for (const std::string& member : file.list(group_)) {
    if (arrays_.contains(member) ||
        std::ranges::count(file.info(member_of(group_, member)).dimensions, name) == 0) {
      continue;
    }
    throw ArgumentError(fmt::format(
        "putting {} in another order would mislabel {}; reorder both in one eval, or if the "
        "coordinate alone is wrong, read it from a copy of the file",
        in_quotes(name), in_quotes(member)));
  }
}

Placement::Labels Placement::bring(const Coordinates& source, const std::string& path,
                                   const std::vector<std::string>& taken) {
  if (!output_.has_names()) return {};
  if (output_.only_name()) return {source.variables[0].dimensions};
  // What cannot come is not missed where the array stays beside it.
  const Input& first = source.array().first();
  const auto is_whole = [](const auto& entry) { return entry.second.is_whole; };
  const bool stays = !source.notes.empty() && output_.is_file_of(first) &&
                     group_of(first.stored().name) == group_ &&
                     std::ranges::all_of(source.dimensions, is_whole);
  for (const std::string& note : source.notes) {
    if (!stays && notes_.insert(note).second) session_.note(note);
  }
  Arrival arrival(*this, source, path, taken);
  return {arrival.dimensions_of(0), arrival.attributes_of(0)};
}

std::vector<std::string> Placement::final_dimensions(const std::string& path,
                                                     std::vector<std::string> known) {
  const std::string name = base_of(path);
  const Extents& extents = arrays_.at(name);
  if (!output_.has_names() || extents.empty()) return {};
  if (coordinates_.contains(name)) return {name};
  File& file = output_.file();
  const bool replaces = !output_.is_new() && file.contains(path);
  if (!output_.is_zarr() && std::ranges::count(known, "") == std::ssize(known)) {
    // An array that names no dimensions may get those of the one that it replaces.
    if (!known.empty() && replaces) file.remove(path);
    if (!output_.is_netcdf() || (known.empty() && replaces)) return {};
  } else if (known.empty() && replaces) {
    // In Zarr it may also get none, which xarray refuses. Only a trial tells.
    file.declare(path, extents, uint8, {.overwrite = true});
    known = file.info(path).dimensions;
  }
  known.resize(extents.size());
  // The library names a new dimension, but cannot avoid those that no array has brought yet.
  for (std::size_t axis = 0; axis < known.size(); ++axis) {
    const std::string stem = fmt::format("{}_dim{}", name, axis);
    if (!known[axis].empty() || !new_dimensions_.contains(stem)) continue;
    for (int number = 2; known[axis].empty(); ++number) {
      if (lengths_.emplace(numbered(stem, number), extents[axis]).second)
        known[axis] = numbered(stem, number);
    }
  }
  return known;
}

}  // namespace shardwise::command
