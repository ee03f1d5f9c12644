#include "casters.hpp"

#include <shardwise/streaming.hpp>

#include "topics.hpp"

namespace shardwise::python {

std::optional<Scalar> scalar_from(nb::handle object) {
  PyObject* const given = object.ptr();
  if (PyFloat_CheckExact(given)) return PyFloat_AsDouble(given);
  if (PyBool_Check(given)) return given == Py_True;
  if (PyLong_CheckExact(given)) {
    if (std::int64_t number = 0; nb::try_cast(object, number)) return number;
    if (std::uint64_t number = 0; nb::try_cast(object, number)) return number;
    return std::nullopt;
  }
  if (PyComplex_CheckExact(given)) return nb::cast<std::complex<double>>(object);
  if (nb::isinstance<Number>(object)) return nb::cast<const Number&>(object).value;
  return std::nullopt;
}

std::optional<Array> array_from(nb::handle object) {
  const Handle* handle = plain_handle(object);
  if (handle == nullptr) return std::nullopt;
  Array x = handle->value();
  if (x.layout() == Layout::split || is_streamed(x)) note_ranks();
  return x;
}

std::optional<Operand> operand_from(nb::handle object) {
  if (const std::optional<Array> x = array_from(object)) return *x;
  if (const std::optional<Scalar> number = scalar_from(object)) return *number;
  return std::nullopt;
}

Tree tree_of(const Leaves& leaves) {
  Tree tree;
  for (const auto& [path, leaf] : leaves) tree[path] = leaf;
  return tree;
}

std::vector<HaloOptions> halo_options(const Sides& sides) {
  std::vector<HaloOptions> options;
  options.reserve(sides.size());
  for (const auto& [axis, width, periodic] : sides) options.push_back({axis, width, periodic});
  return options;
}

// An index, None for a new axis, or the start, the stop and the step of a range.
Selection selection_from(const nb::list& selectors) {
  std::vector<Selector> made;
  made.reserve(selectors.size());
  for (const nb::handle selector : selectors) {
    if (selector.is_none()) {
      made.emplace_back(newaxis);
    } else if (selector.is(nb::ellipsis())) {
      made.emplace_back(ellipsis);
    } else if (nb::isinstance<nb::int_>(selector)) {
      made.emplace_back(nb::cast<std::int64_t>(selector));
    } else {
      using Bound = std::optional<std::int64_t>;
      const auto [start, stop, step] = nb::cast<std::tuple<Bound, Bound, std::int64_t>>(selector);
      made.emplace_back(Range(start, stop, step));
    }
  }
  return made;
}

nb::tuple tuple_of(std::span<const std::int64_t> numbers) {
  nb::tuple_builder made(numbers.size());
  for (const std::int64_t number : numbers) made.put(nb::int_(number));
  return made.commit();
}

nb::str text_of(std::string_view bytes) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

}  // namespace shardwise::python
