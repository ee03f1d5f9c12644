#include <shardwise/binding.hpp>

#include "topics.hpp"

namespace shardwise::python {
namespace {

PyObject* error_factory = nullptr;

const char* class_name_of(const Error& error) {
  if (dynamic_cast<const LinAlgError*>(&error) != nullptr) return "LinAlgError";
  if (dynamic_cast<const ArgumentError*>(&error) != nullptr) return "ArgumentError";
  if (dynamic_cast<const CollectiveError*>(&error) != nullptr) return "CollectiveError";
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return "DeviceError";
  if (dynamic_cast<const FileError*>(&error) != nullptr) return "FileError";
  if (dynamic_cast<const MemoryError*>(&error) != nullptr) return "MemoryError";
  return "Error";
}

void raise_in_python(const nb::object& exception) {
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

void translate(const std::exception_ptr& thrown, void*) {
  if (PyObject* own = take_raised_exception()) return raise_in_python(nb::steal(own));
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    remember_library_error();
    const Cause cause = error.cause();
    raise_in_python(nb::handle(error_factory)(class_name_of(error), text_of(error.what()),
                                              error.rank(), error.recoverable(),
                                              static_cast<int>(cause.kind), cause.error_number));
  }
}

}  // namespace

void bind_errors(nb::module_& m) {
  m.def("set_error_factory", [](nb::handle factory) { error_factory = factory.inc_ref().ptr(); });
  nb::register_exception_translator(translate);
  // It does not wait for its turn: another thread may have that, and be waiting for a rank.
  m.def("leave_with_exception",
        [](const std::string& what, const std::vector<std::string>& messages) -> Maybe<bool> {
          const std::unique_lock turn = turn_if_free();
          if (!turn) return std::nullopt;
          return detail::leave_with_exception(what, messages);
        });
}

}  // namespace shardwise::python
