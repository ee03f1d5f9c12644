// Memory that is shared with other libraries, by DLPack and the buffer protocol.

#include <nanobind/ndarray.h>

#include <array>
#include <cstring>

#include <shardwise/binding.hpp>

#include "topics.hpp"

namespace shardwise::python {
namespace {

/// Keeps an array's memory borrowed.
struct Lease {
  std::shared_ptr<void> token;
};

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype == bool_      ? Code::Bool
                    : dtype <= int64    ? Code::Int
                    : dtype <= uint64   ? Code::UInt
                    : dtype == bfloat16 ? Code::Bfloat
                    : dtype <= float64  ? Code::Float
                                        : Code::Complex;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * itemsize(dtype)), 1};
}

DType dtype_from(nb::dlpack::dtype given) {
  for (int number = 0; number <= static_cast<int>(complex128); ++number) {
    if (dlpack_dtype(static_cast<DType>(number)) == given) return static_cast<DType>(number);
  }
  throw nb::buffer_error("from_dlpack: Shardwise has no such dtype");
}

Device device_from(int type, int id) {
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return Device::cpu();
  if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value)
    return Device::gpu(id);
  throw nb::buffer_error("from_dlpack: the array is neither on the host nor on a CUDA GPU");
}

template <class Foreign>
Array wrapped(const Foreign& foreign, Maybe<DType> dtype) {
  const WrapOptions options{
      .device = device_from(foreign.device_type(), foreign.device_id()),
      .strides = {foreign.stride_ptr(), foreign.stride_ptr() + foreign.ndim()},
      .owner = shared_with_library(foreign)};
  const DType held = dtype ? *dtype : dtype_from(foreign.dtype());
  const Unlocked unlocked;
  return wrap(foreign.data(), held,
              Extents(foreign.shape_ptr(), foreign.shape_ptr() + foreign.ndim()), options);
}

/// `source` is a DLPack capsule, or a NumPy array whose elements are taken for `dtype`.
Array wrap_foreign(nb::handle source, Maybe<DType> dtype) {
  if (nb::ndarray<> writable; nb::try_cast(source, writable, false))
    return wrapped(writable, dtype);
  if (nb::ndarray<nb::ro> fixed; nb::try_cast(source, fixed, false)) return wrapped(fixed, dtype);
  throw nb::buffer_error("from_dlpack: the object gave no DLPack capsule that is still unused");
}

/// A copy, which `jit` takes for a constant.
Array snapshot(const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& source,
               const Extents& shape, DType dtype, Device device) {
  const std::size_t bytes = source.nbytes();
  const std::shared_ptr<void> values(::operator new(bytes),
                                     [](void* memory) { ::operator delete(memory); });
  if (bytes > 0) std::memcpy(values.get(), source.data(), bytes);
  return detail::adopt_values(values, bytes / itemsize(dtype), dtype, shape, {.device = device});
}

/// An object with both protocols, over the memory of `x`, which `lease` keeps borrowed.
nb::object exported(const Array& x, nb::handle lease, Maybe<std::uintptr_t> stream, DType shown) {
  const detail::Memory memory = [&] {
    const Unlocked unlocked;
    return detail::memory_of(
        x, stream ? Maybe<Stream>(Stream{reinterpret_cast<void*>(*stream)}) : std::nullopt);
  }();
  const Shape own = x.local_shape();
  const std::vector<std::size_t> shape(own.begin(), own.end());
  const bool on_host = x.device() == Device::cpu();
  const auto as = [&]<class Form>(std::type_identity<Form>) {
    return nb::cast(Form(
        memory.data, shape.size(), shape.data(), lease, memory.strides.data(), dlpack_dtype(shown),
        on_host ? nb::device::cpu::value : nb::device::cuda::value, x.device().id()));
  };
  return memory.writable ? as(std::type_identity<nb::ndarray<nb::array_api>>())
                         : as(std::type_identity<nb::ndarray<nb::array_api, nb::ro>>());
}

int get_buffer(PyObject* self, Py_buffer* buffer, int flags) {
  const nb::object exporter = nb::steal(
      PyObject_CallMethod(self, "_buffer", "O", (flags & PyBUF_FORMAT) != 0 ? Py_True : Py_False));
  if (exporter) return PyObject_GetBuffer(exporter.ptr(), buffer, flags);
  buffer->obj = nullptr;
  return -1;
}

}  // namespace

const PyType_Slot* buffer_slots() {
  static const std::array<PyType_Slot, 2> slots = {
      {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {0, nullptr}}};
  return slots.data();
}

void bind_exchange(nb::module_& m) {
  const nb::class_<Lease> lease(m, "Lease");
  m.def("lend", [](Handle& x) {
    Lease made;
    Handle::change(
        {&x}, [&] { made.token = detail::lend(x.changing()); }, false);
    return made;
  });
  m.def("export", exported);
  m.def("wrap", wrap_foreign);
  define(m, "snapshot", snapshot);
  define(m, "is_borrowed", detail::is_borrowed);
  define(m, "comes_from_a_stream", detail::comes_from_a_stream);
  define(m, "require_constant", detail::require_constant);
}

}  // namespace shardwise::python
