// The parts of the module `_core`, and what they share. Its functions take their arguments by
// position; names, defaults and docstrings are in the package's Python files.
#pragma once

#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "casters.hpp"

namespace shardwise::python {

template <class T>
using Maybe = std::optional<T>;
using Arrays = std::vector<Array>;
using Extents = std::vector<std::int64_t>;
using AxisList = Maybe<std::vector<int>>;
using Leaves = std::map<std::string, Array>;
/// The fields of each HaloOptions.
using Sides = std::vector<std::tuple<int, int, bool>>;
/// The dtype, the device and the split of a new array.
using Creation = std::tuple<Maybe<DType>, Maybe<Device>, Maybe<Split>>;

inline Axes axes_of(const AxisList& axes) { return axes ? Axes(*axes) : Axes(); }
inline Array or_none(const Maybe<Array>& x) { return x.value_or(Array()); }
inline CreateOptions options_of(const Creation& how) {
  return {std::get<0>(how), std::get<1>(how), std::get<2>(how)};
}
inline Leaves leaves_of(const Tree& tree) { return {tree.begin(), tree.end()}; }
Tree tree_of(const Leaves& leaves);
std::vector<HaloOptions> halo_options(const Sides& sides);
Selection selection_from(const nb::list& selectors);
nb::tuple tuple_of(std::span<const std::int64_t> numbers);
nb::str text_of(std::string_view bytes);
template <class T>
std::string printed(const T& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

/// Binds a function that runs without the interpreter's lock. A lambda becomes a pointer, so that
/// functions of one signature share their glue.
template <class Guard = Unlocked, class Scope, class Function>
void define(Scope& scope, const char* name, Function function) {
  scope.def(name, +function, nb::call_guard<Guard>());
}

/// The buffer protocol of Handle.
const PyType_Slot* buffer_slots();

void bind_errors(nb::module_& m);
void bind_devices(nb::module_& m);
void bind_ranks(nb::module_& m);
void bind_array(nb::module_& m);
void bind_exchange(nb::module_& m);
void bind_creation(nb::module_& m);
void bind_elementwise(nb::module_& m);
void bind_reductions(nb::module_& m);
void bind_manipulation(nb::module_& m);
void bind_linalg(nb::module_& m);
void bind_files(nb::module_& m);
void bind_transforms(nb::module_& m);

}  // namespace shardwise::python
