#include "eval/results.hpp"

#include <fmt/format.h>
#include <shardwise/elementwise.hpp>
#include <shardwise/reduction.hpp>
#include <shardwise/streaming.hpp>

#include <algorithm>
#include <map>

#include "files/placement.hpp"

namespace shardwise::command {
namespace {

std::string path_of_result(const std::string& name, const Output& output) {
  return output.only_name().value_or(member_of(output.path(), name));
}

Input entries_of(const AxisOrigin& origin) { return origin.input->part(origin.axis, origin.cut); }

std::optional<Input> coordinate_of(const AxisOrigin& origin) {
  return find_coordinate(entries_of(origin), origin.axis);
}

/// Counted in the file, so that the input's selection is part of it.
AxisCut stored_cut(const AxisOrigin& origin) {
  std::vector<AxisCut> cuts = entries_of(origin).cuts();
  std::erase_if(cuts, [](const AxisCut& cut) { return cut.dropped; });
  return cuts[origin.axis];
}

/// Collective. The origin that speaks for an axis, unless they disagree.
std::optional<AxisOrigin> settled_origin(const AxisLabel& label) {
  if (label.origins.empty()) return std::nullopt;
  if (label.origins.size() == 1) return label.origins.front();
  // The input with most axes is the one to have a curvilinear grid.
  std::vector<AxisOrigin> origins = label.origins;
  std::stable_sort(origins.begin(), origins.end(), [](const AxisOrigin& a, const AxisOrigin& b) {
    return a.input->extents().size() > b.input->extents().size();
  });
  std::optional<Joined> coordinate;
  AxisOrigin chosen = origins.front();
  for (const AxisOrigin& origin : origins) {
    const std::optional<Input> own = coordinate_of(origin);
    if (!own) continue;
    if (!coordinate) {
      coordinate.emplace(*own);
      chosen = origin;
    } else if (!coordinate->why_unlike(*own).empty()) {
      return std::nullopt;
    }
  }
  const auto is_in_step = [&](const AxisOrigin& origin) {
    return stored_cut(origin) == stored_cut(chosen);
  };
  if (!coordinate && !std::ranges::all_of(origins, is_in_step)) return std::nullopt;
  return chosen;
}

/// Collective. Brings the coordinates of each input that has a part in these axes.
Placement::Labels bring_axes(Placement& placement, const AxisLabels& axes) {
  std::vector<std::optional<AxisOrigin>> waiting(axes.size());
  std::ranges::transform(axes, waiting.begin(), settled_origin);
  Placement::Labels labels{std::vector<std::string>(axes.size())};
  for (std::size_t first = 0; first < axes.size(); ++first) {
    if (!waiting[first]) continue;
    const Input& input = *waiting[first]->input;
    std::vector<AxisCut> cuts = whole_cuts(input.extents());
    std::vector<bool> kept(cuts.size());
    // Of two axes with one name, as in an outer product, the second waits for a turn of its own.
    std::map<std::string, std::pair<std::size_t, int>> turn;
    for (std::size_t axis = first; axis < axes.size(); ++axis) {
      const std::optional<AxisOrigin> origin = waiting[axis];
      if (!origin || origin->input != &input ||
          !turn.try_emplace(axes[axis].name, axis, origin->axis).second) {
        continue;
      }
      cuts[origin->axis] = origin->cut;
      kept[origin->axis] = true;
      waiting[axis].reset();
    }
    const Placement::Labels brought =
        placement.bring(find_coordinates(input.part(cuts), kept), "", labels.dimensions);
    for (const auto& [name, place] : turn) {
      labels.dimensions[place.first] = brought.dimensions[place.second];
    }
    for (const auto& [key, text] : brought.attributes) {
      const auto [known, is_new] = labels.attributes.try_emplace(key, text);
      if (!is_new && is_plain_list(key)) known->second += ' ' + text;
    }
  }
  return labels;
}

/// Equal for results that have the same axes.
std::string key_of(const AxisLabels& axes) {
  std::string key;
  for (const AxisLabel& label : axes) {
    for (const auto& [input, axis, cut] : label.origins) {
      key += fmt::format("{} {} {} {} {},", fmt::ptr(input), axis, cut.start, cut.step, cut.count);
    }
    key += ';';
  }
  return key;
}

/// Collective. Whether the result takes the place of a dimension's coordinate.
bool announce(Placement& placement, const std::string& path, const Result& result,
              const Results& all) {
  if (result.values.ndim() != 1) return placement.announce(path, "");
  if (const auto origin = result.axes.empty() ? std::nullopt : settled_origin(result.axes[0])) {
    const std::string& dimension = result.axes[0].name;
    return placement.announce(path, dimension,
                              dimension == result.name ? coordinate_of(*origin) : std::nullopt);
  }
  const auto is_its_axis = [&](const AxisLabel& label) {
    return label.name == result.name && label.extent == result.values.size();
  };
  const bool is_wanted = std::ranges::any_of(all, [&](const Result& other) {
    return &other != &result && std::ranges::any_of(other.axes, is_its_axis);
  });
  return placement.announce(path, is_wanted ? result.name : "");
}

/// Collective. For a 1-d result: whether its entries are those of the dimension that has its name.
bool is_in_order(const Result& result) {
  if (result.axes.empty() || result.axes[0].name != result.name) return false;
  const std::optional<AxisOrigin> origin = settled_origin(result.axes[0]);
  return origin && stored_cut(*origin) == AxisCut{.count = result.values.size()};
}

/// A variable that a result takes the place of.
struct Replaced {
  std::vector<std::string> dimensions;
  std::vector<std::string> stale_keys;
};

/// Collective. The attributes of `old` that name its bounds, unless those are replaced too.
std::vector<std::string> keys_of_stale_bounds(const File& file, const EntryInfo& old,
                                              const Results& results) {
  std::vector<std::string> keys;
  for (const AttributeInfo& attribute : old.attributes) {
    if ((attribute.key != "bounds" && attribute.key != "climatology") ||
        !attribute.unreadable.empty())
      continue;
    const Attribute value = file.attribute(old.name, attribute.key);
    const auto* name = std::get_if<std::string>(&value);
    if (name != nullptr && std::ranges::count(results, *name, &Result::name) == 0)
      keys.push_back(attribute.key);
  }
  return keys;
}

void write_result(const Result& result, const std::string& path, const Placement::Labels& labels,
                  const std::optional<Replaced>& old, Placement& placement, Output& output) {
  const Array& x = result.values;
  File& file = output.file();
  WriteOptions options = output.write_options(x.ndim());
  // Unlike processors may have rounded the ranks' copies differently.
  if (x.layout() == Layout::local && !is_streamed(x)) options.root = 0;
  options.dimensions = placement.final_dimensions(path, labels.dimensions);
  file.write(path, x, options);
  for (const auto& [key, text] : labels.attributes) file.set_attribute(path, key, text);
  if (old && (!old->dimensions.empty() || output.is_netcdf() || output.is_zarr())) {
    const bool stays_in_place = file.info(path).dimensions == old->dimensions;
    output.keep_attributes(path, stays_in_place ? old->stale_keys : naming_keys());
  }
}

}  // namespace

std::vector<std::string> claim_results(const std::vector<std::string>& names, Output& output) {
  if (names.empty()) {
    throw ArgumentError("eval: -o has nothing to store, since every name starts with _");
  }
  if (output.only_name() && names.size() > 1) {
    throw ArgumentError(fmt::format(
        "eval: {} holds one array, but the program has {} results; start the other names with _, "
        "or write another file",
        output.has_names() ? "that store" : "a .npy file", names.size()));
  }
  std::vector<std::string> paths;
  for (const std::string& name : names) {
    output.claim(paths.emplace_back(path_of_result(name, output)));
  }
  return paths;
}

void write_results(const Session& session, const Results& results, const std::vector<Input>& inputs,
                   Output& output) {
  std::vector<std::string> paths;
  std::vector<std::optional<Replaced>> replaced;
  std::map<std::string, Extents> shapes;
  for (const Result& result : results) {
    const std::string& path = paths.emplace_back(path_of_result(result.name, output));
    replaced.emplace_back();
    if (!output.is_new() && output.has_names() && output.file().contains(path)) {
      const EntryInfo old = output.file().info(path);
      replaced.back() = {old.dimensions, keys_of_stale_bounds(output.file(), old, results)};
    }
    const Shape shape = result.values.shape();
    shapes[path] = {shape.begin(), shape.end()};
  }

  Placement placement(session, output, shapes);
  std::vector<Placement::Labels> labels(results.size());
  if (output.has_names()) {
    std::vector<bool> is_coordinate(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      is_coordinate[i] = announce(placement, paths[i], results[i], results);
      if (!is_coordinate[i] || is_in_order(results[i])) continue;
      for (const Input& input : inputs) placement.forbid_reordering(paths[i], input);
    }
    std::map<std::string, Placement::Labels> brought;
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (is_coordinate[i]) continue;
      const auto [known, is_new] = brought.try_emplace(key_of(results[i].axes));
      if (is_new) known->second = bring_axes(placement, results[i].axes);
      labels[i] = known->second;
    }
  }

  Progress progress(session.comm());
  // These are asked for first and looked at last, so that they share the passes of the writes.
  std::vector<Array> has_nans;
  for (const Result& result : results) {
    if (output.is_netcdf()) has_nans.push_back(any(isnan(result.values)));
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    progress.update("writing " + results[i].name, static_cast<double>(i),
                    static_cast<double>(results.size()));
    write_result(results[i], paths[i], labels[i], replaced[i], placement, output);
  }
  for (std::size_t i = 0; i < has_nans.size(); ++i) {
    if (has_nans[i].item<bool>()) output.mark_nan_as_missing(paths[i], results[i].values.dtype());
  }
}

}  // namespace shardwise::command
