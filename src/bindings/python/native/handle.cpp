#include "handle.hpp"

#include <algorithm>

namespace shardwise::python {
namespace {

PyObject* array_class = nullptr;
std::uint64_t changes_made = 0;
std::uint64_t traces_begun = 0;
thread_local std::uint64_t current_trace = 0;

}  // namespace

TraceScope::TraceScope(bool is_traced)
    : outer_(std::exchange(current_trace, is_traced ? ++traces_begun : 0)) {}

TraceScope::~TraceScope() { current_trace = outer_; }

Handle::Handle(Array value) : value_(std::move(value)), trace_(current_trace) {}

bool Handle::is_captured() const { return current_trace != 0 && trace_ != current_trace; }

Handle::~Handle() {
  value_ = Array();
  destroy_pending();
}

Array Handle::value() const {
  if (writers_ == 0) return value_;
  const nb::gil_scoped_release unlocked;
  const std::lock_guard lock(mutex_);
  return value_;
}

void Handle::change(const std::vector<Handle*>& handles, const std::function<void()>& work,
                    bool changes_values) {
  for (const Handle* handle : handles) {
    if (handle->view_) throw nb::type_error("a view is changed through its base");
    if (changes_values && handle->value().layout() == Layout::split) note_ranks();
  }
  std::vector<Handle*> ordered = handles;
  std::ranges::sort(ordered);
  for (Handle* handle : ordered) ++handle->writers_;
  const auto finish = [&] {
    for (Handle* handle : ordered) {
      --handle->writers_;
      if (changes_values) handle->version_ = ++changes_made;
    }
  };
  try {
    const Unlocked unlocked;
    std::vector<std::unique_lock<std::recursive_mutex>> locks;
    locks.reserve(ordered.size());
    for (Handle* handle : ordered) locks.emplace_back(handle->mutex_);
    work();
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

void Handle::become(Array value, nb::object view) {
  while (writers_ > 0) this->value();
  std::swap(value_, value);
  std::swap(view_, view);
  version_ = ++changes_made;
}

void set_array_class(nb::handle type) { array_class = type.inc_ref().ptr(); }

nb::object to_python(Array x) {
  if (!x.has_value()) return nb::none();
  nb::object made = nb::inst_alloc(array_class);
  new (nb::inst_ptr<Handle>(made)) Handle(std::move(x));
  nb::inst_mark_ready(made);
  return made;
}

Handle* plain_handle(nb::handle object) {
  if (PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(array_class)) == 0 ||
      !nb::inst_ready(object))
    return nullptr;
  auto* handle = nb::inst_ptr<Handle>(object);
  return handle->view() ? nullptr : handle;
}

}  // namespace shardwise::python
