#include "io/hdf5/virtual_sources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <map>
#include <sstream>
#include <utility>

#include "core/text.hpp"
#include "io/hdf5/driver.hpp"
#include "io/hdf5/filters.hpp"

namespace shardwise::io {
namespace {

/// A source's name as HDF5 expands it: "%b" is the number of a block, and "%%" is "%".
std::string source_name(const std::string& pattern, std::int64_t block) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool is_number = pattern[i] == '%' && pattern[++i] == 'b';
    name += is_number ? std::to_string(block) : pattern.substr(i, 1);
  }
  return name;
}

/// The places where HDF5 looks, in its order.
std::vector<std::filesystem::path> source_candidates(std::filesystem::path name,
                                                     const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> candidates;
  if (name.is_absolute()) {
    candidates.push_back(name);
    name = name.filename();
  }
  if (const char* prefixes = std::getenv("HDF5_VDS_PREFIX")) {  // NOLINT(concurrency-mt-unsafe)
    constexpr std::string_view origin = "${ORIGIN}";
    std::istringstream list(prefixes);
    for (std::string prefix; std::getline(list, prefix, ':');) {
      if (prefix.starts_with(origin)) prefix.replace(0, origin.size(), folder.string() + "/");
      candidates.push_back(prefix / name);
    }
  }
  candidates.push_back(folder / name);
  candidates.push_back(name);
  return candidates;
}

Id open_source_file(hid_t dataset, const std::string& name) {
  if (name == ".") return Id(H5Iget_file_id(dataset));
  const std::filesystem::path own = file_name_of(dataset);
  const Id access = driver_access();
  for (const auto& path : source_candidates(name, own.parent_path())) {
    if (const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, access); file >= 0)
      return Id(file);
  }
  return {};
}

/// The numbers of the mappings that draw on each source file and dataset.
using Mappings = std::map<std::pair<std::string, std::string>, std::vector<std::size_t>>;

Mappings mappings_of(hid_t creation) {
  Mappings mappings;
  std::size_t count = 0;
  checked(H5Pget_virtual_count(creation, &count));
  for (std::size_t i = 0; i < count; ++i) {
    const auto text_from = [&](auto get) {
      return fetch_text([&](char* text, std::size_t size) { return get(creation, i, text, size); });
    };
    mappings[{text_from(H5Pget_virtual_filename), text_from(H5Pget_virtual_dsetname)}].push_back(i);
  }
  return mappings;
}

/// How many values a mapping takes; for an unlimited one, in each block.
hsize_t mapped_count(hid_t place) {
  if (H5Sget_select_type(place) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(place) <= 0) {
    return checked(H5Sget_select_npoints(place));
  }
  std::array<hsize_t, H5S_MAX_RANK> counts{};
  std::array<hsize_t, H5S_MAX_RANK> blocks{};
  checked(H5Sget_regular_hyperslab(place, nullptr, nullptr, counts.data(), blocks.data()));
  hsize_t count = 1;
  for (int axis = checked(H5Sget_simple_extent_ndims(place)); axis-- > 0;) {
    for (const hsize_t factor : {counts[axis], blocks[axis]}) {
      if (factor != H5S_UNLIMITED) count *= factor;
    }
  }
  return count;
}

/// Whether a source of these extents has all that a mapping takes from it.
bool fills_mapping(const core::Dims& extents, hid_t creation, std::size_t mapping) {
  const Id taken(H5Pget_virtual_srcspace(creation, mapping));
  const H5S_sel_type kind = H5Sget_select_type(taken);
  if (kind == H5S_SEL_NONE) return true;
  if (kind == H5S_SEL_ALL) {
    const hsize_t count = mapped_count(Id(H5Pget_virtual_vspace(creation, mapping)));
    const hsize_t held = core::volume(extents);
    // A source that has since grown by whole rows still begins with the same values.
    return count == held || (count < held && (extents.empty() || count % (held / extents[0]) == 0));
  }
  if (checked(H5Sget_simple_extent_ndims(taken)) != std::ssize(extents)) return false;
  std::array<hsize_t, H5S_MAX_RANK> first{};
  std::array<hsize_t, H5S_MAX_RANK> last{};
  checked(H5Sget_select_bounds(taken, first.data(), last.data()));
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (last[axis] != H5S_UNLIMITED && std::cmp_greater_equal(last[axis], extents[axis])) {
      return false;
    }
  }
  return true;
}

std::string why_sources_fail_below(hid_t dataset, SourceStorage& storage, int depth) {
  // HDF5 itself would follow a circle until the stack ran out.
  constexpr int deepest = 16;
  if (depth > deepest) return "it is a virtual dataset whose sources lead back to it";
  const Id creation(H5Dget_create_plist(dataset));
  if (H5Pget_layout(creation) != H5D_VIRTUAL) {
    if (H5Pget_layout(creation) != H5D_CHUNKED) return {};
    const core::Dims chunk = chunk_extents_of(creation);
    core::Dims& smallest = storage.smallest_chunk;
    if (smallest.empty() || core::volume(chunk) < core::volume(smallest)) smallest = chunk;
    storage.most_chunk_bytes = std::max(storage.most_chunk_bytes, most_chunk_bytes(dataset));
    return {};
  }
  for (const auto& [patterns, mappings] : mappings_of(creation)) {
    const auto names_of = [&patterns = patterns](std::int64_t block) {
      return std::pair(source_name(patterns.first, block), source_name(patterns.second, block));
    };
    // A series has as many sources as there are, up to the first that is missing.
    const bool is_series = names_of(0) != names_of(1);
    for (std::int64_t block = 0; block == 0 || is_series; ++block) {
      const auto [file_name, name] = names_of(block);
      const Id file = open_source_file(dataset, file_name);
      const hid_t opened = file.is_open() ? H5Dopen2(file, name.c_str(), H5P_DEFAULT) : -1;
      if (opened < 0 && is_series) break;
      if (!file.is_open()) {
        return fmt::format(
            "it is a virtual dataset whose source file {} is missing or cannot be opened; put that "
            "beside it, or its folder in HDF5_VDS_PREFIX",
            core::quote(file_name));
      }
      const std::string whose = fmt::format("it is a virtual dataset whose source {} in {}",
                                            core::quote(name), core::quote(file_name));
      if (opened < 0) return whose + " is missing";
      const Id source(opened);
      std::ranges::move(external_files_of(source), std::back_inserter(storage.external));
      if (std::string why = why_sources_fail_below(source, storage, depth + 1); !why.empty()) {
        return why;
      }
      const core::Dims extents = shape_of_dataset(source);
      for (const std::size_t mapping : mappings) {
        if (fills_mapping(extents, creation, mapping)) continue;
        return fmt::format(
            "{} has shape {}, which does not fit the part that is mapped; restore that source, or "
            "make the virtual dataset again",
            whose, core::to_text(extents));
      }
    }
  }
  return {};
}

}  // namespace

std::string why_sources_fail(hid_t dataset, SourceStorage& storage) {
  return why_sources_fail_below(dataset, storage, 0);
}

}  // namespace shardwise::io
