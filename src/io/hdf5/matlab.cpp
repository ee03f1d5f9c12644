#include "io/hdf5/matlab.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "io/hdf5/attributes.hpp"

namespace shardwise::io {

// The header lies in HDF5's user block. Files of other programs seldom have one.
bool is_in_matlab_file(hid_t object) { return has_user_block(object); }

bool is_matlab_variable(hid_t object) {
  return has_attribute(object, "MATLAB_class") && is_in_matlab_file(object);
}

std::string unreadable_matlab_type(hid_t object) {
  if (!is_matlab_variable(object)) return {};
  if (has_attribute(object, "MATLAB_sparse")) return "MATLAB sparse matrix";
  const std::string name = text_attribute(object, "MATLAB_class");
  if (name == "char" || name == "cell") return fmt::format("MATLAB {} array", name);
  const bool is_object = has_attribute(object, "MATLAB_object_decode") || name == "string";
  return is_object ? fmt::format("MATLAB {} object", name) : "";
}

std::string why_not_matlab_array(const std::string& type, const std::string& name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> converters = {
      {{"sparse", "full"},
       {"cell", "cell2mat"},
       {"char", "str2double"},
       {"string", "str2double"},
       {"datetime", "posixtime"},
       {"duration", "seconds"},
       {"table", "table2array"}}};
  std::string_view converter = "double";
  for (const auto& [word, function] : converters) {
    if (type.find(word) != std::string::npos) converter = function;
  }
  std::string variable = name.substr(1);
  std::ranges::replace(variable, '/', '.');
  return fmt::format(
      "it is a {}; in MATLAB, load the file and convert it with: numbers = {}({}); "
      "save('numbers.mat', 'numbers', '-v7.3')",
      type, converter, variable);
}

}  // namespace shardwise::io
