// What an array says of itself, and the ways to change it.

#include <shardwise/binding.hpp>

#include "topics.hpp"

namespace shardwise::python {
namespace {

void change_one(Handle& x, const std::function<void(Array&)>& work) {
  Handle::change({&x}, [&] { work(x.changing()); });
}

/// `work` takes an Array or a Scalar.
template <class Work>
void change_by(const char* name, Handle& x, const Operand& value, Work work) {
  change_one(x, [&](Array& target) {
    if (value.array() != nullptr) return work(target, *value.array());
    detail::expect_common_number(name, *value.scalar(), target);
    work(target, *value.scalar());
  });
}

nb::object item_of(const Array& x) {
  const auto read = [&]<class T>(T value) {
    {
      const Unlocked unlocked;
      value = x.item<T>();
    }
    return nb::cast(value);
  };
  const DType dtype = x.dtype();
  if (dtype == bool_) return read(false);
  if (dtype == uint64) return read(std::uint64_t{});
  if (dtype < float16) return read(std::int64_t{});
  return dtype < complex64 ? read(0.0) : read(std::complex<double>());
}

void bind_description(nb::class_<Handle>& handle) {
  handle
      .def_prop_ro(
          "shape",
          [](const Handle& x) {
            const Shape shape = x.value().shape();
            return tuple_of({shape.begin(), shape.end()});
          },
          "The extents of the whole array, over all ranks.")
      .def_prop_ro(
          "ndim", [](const Handle& x) { return x.value().ndim(); }, "The number of axes.")
      .def_prop_ro(
          "size", [](const Handle& x) { return x.value().size(); },
          "The number of elements, over all ranks.")
      .def_prop_ro("_device", [](const Handle& x) { return x.value().device(); })
      .def_prop_ro("_dtype", [](const Handle& x) { return x.value().dtype(); })
      .def_prop_ro("_layout", [](const Handle& x) { return x.value().layout(); })
      .def_prop_ro("_version", &Handle::version)
      .def_prop_ro("_view", [](const Handle& x) { return x.view() ? x.view() : nb::none(); })
      .def("_split", [](const Handle& x) { return x.value().split(); })
      .def("_split_axes", [](const Handle& x) { return x.value().split_axes(); })
      .def("_split_axis", [](const Handle& x) { return x.value().split_axis(); })
      .def("_communicator", [](const Handle& x) { return x.value().communicator(); })
      .def("_partition",
           [](const Handle& x, Maybe<int> axis) {
             return axis ? x.value().partition(*axis) : x.value().partition();
           })
      .def("_local_shape",
           [](const Handle& x) {
             const Shape shape = x.value().local_shape();
             return tuple_of({shape.begin(), shape.end()});
           })
      .def("_local_offset", [](const Handle& x) { return tuple_of(x.value().local_offset()); });
}

void bind_changes(nb::module_& m) {
  m.def("begin_write", [](const Handle& x, bool is_of_own_shard) {
    if (x.is_captured()) {
      throw ArgumentError(
          "jit: the function changes an array from outside it, which later calls would not do; "
          "pass that array as an argument, and return it");
    }
    if (!is_of_own_shard) detail::expect_common_write(x.value());
  });
  m.def("set", [](Handle& x, const nb::list& selectors, const Operand& value) {
    const Selection selection = selection_from(selectors);
    change_by("set", x, value, [&](Array& to, const auto& from) { to.set(selection, from); });
  });
  m.def("assign", [](Handle& x, const Operand& value) {
    change_by("assign", x, value, [](Array& to, const auto& from) { to.assign(from); });
  });
  m.def("update", [](Handle& x, char sign, const Operand& value) {
    change_by("an operation in place", x, value, [sign](Array& to, const auto& by) {
      sign == '+' ? to += by : sign == '-' ? to -= by : sign == '*' ? to *= by : to /= by;
    });
  });
  m.def("set_masked", [](Handle& x, const Array& mask, const Operand& value) {
    change_by("set_masked", x, value,
              [&](Array& to, const auto& from) { set_masked(to, mask, from); });
  });
  for (const auto& [name, combine] : {std::pair{"set_indexed", &set_indexed},
                                      {"add_at", &add_at},
                                      {"minimum_at", &minimum_at},
                                      {"maximum_at", &maximum_at}}) {
    m.def(name, [operation = name, at = combine](Handle& x, const Arrays& indices,
                                                 const Operand& value, int axis) {
      change_by(operation, x, value,
                [&](Array& to, const auto& from) { at(to, indices, from, {axis}); });
    });
  }
  m.def("set_shard", [](Handle& x, const Array& shard) {
    change_one(x, [&](Array& whole) { detail::set_shard(whole, shard); });
  });

  // These two make `x` hold other values, or stand for a view that reads as `value` does.
  m.def("hold", [](Handle& x, const Array& value) { x.become(value, {}); });
  m.def("stand_for", [](Handle& x, const Array& value, const nb::object& view) {
    x.become(zeros_like(value), view);
  });
}

}  // namespace

void bind_array(nb::module_& m) {
  nb::class_<Handle> handle(m, "Handle", nb::type_slots(buffer_slots()));
  bind_description(handle);
  bind_changes(m);
  m.def("set_array_class", set_array_class);
  m.def("alias", [](const Array& x) { return x; });
  // The short way, for one array that holds its own values.
  m.def(
      "evaluate_one",
      [](nb::handle given) -> nb::object {
        const Maybe<Array> x = array_from(given);
        if (!x) return nb::not_implemented();
        {
          const Unlocked unlocked;
          evaluate({*x});
        }
        return nb::none();
      },
      nb::arg().none());
  m.def("item", item_of);
  m.def("slice", [](const Array& x, const nb::list& selectors) {
    const Selection selection = selection_from(selectors);
    const Unlocked unlocked;
    return x.slice(selection);
  });
  define(m, "printed", printed<Array>);
  define(m, "local", [](const Array& x) { return x.local(); });
  define(m, "to", [](const Array& x, Device device) { return x.to(device); });
  define(m, "astype", [](const Array& x, DType dtype) { return x.astype(dtype); });
  define(m, "copy", [](const Array& x) { return x.copy(); });
  define(m, "evaluate", [](const Arrays& arrays) { evaluate(arrays); });
  define(m, "promote_types", [](DType a, DType b) { return promote_types(a, b); });
}

}  // namespace shardwise::python
