// Devices, kernels of the user's own, and the profile's regions.

#include <cstring>

#include "topics.hpp"

namespace shardwise::python {
namespace {

/// One of the library's scopes, for a `with` block.
template <class T>
struct Scope {
  Maybe<T> held;
};

template <class T, class Argument>
void bind_scope(nb::module_& m, const char* name) {
  nb::class_<Scope<T>>(m, name)
      .def("__init__",
           [](Scope<T>* scope, const Argument& argument) {
             (new (scope) Scope<T>())->held.emplace(argument);
           })
      .def("end", [](Scope<T>& scope) { scope.held.reset(); });
}

template <class... T>
KernelArgument number_argument(DType dtype, const nb::bytes& bytes) {
  Maybe<KernelArgument> found;
  const auto take = [&]<class U>(U value) {
    if (dtype_of<U>() != dtype || bytes.size() != sizeof value) return;
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    found = value;
  };
  (take(T()), ...);
  return found.value();
}

/// An argument is an array, the place of one in `written`, or a dtype with a number's bytes.
void launch_kernel(const Function& function, const Extents& grid, const Extents& block,
                   std::size_t shared_bytes, const nb::list& given,
                   const std::vector<Handle*>& written) {
  std::vector<KernelArgument> arguments;
  arguments.reserve(given.size());
  for (const nb::handle argument : given) {
    if (const Maybe<Array> x = array_from(argument)) {
      arguments.emplace_back(*x);
    } else if (nb::isinstance<nb::int_>(argument)) {
      arguments.push_back(out(written.at(nb::cast<std::size_t>(argument))->changing()));
    } else {
      arguments.push_back(
          number_argument<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                          std::uint16_t, std::uint32_t, std::uint64_t, Float16, BFloat16, float,
                          double, std::complex<float>, std::complex<double>>(
              nb::cast<DType>(argument[0]), nb::bytes(nb::object(argument[1]))));
    }
  }
  const LaunchOptions options{
      {grid.at(0), grid.at(1), grid.at(2)}, {block.at(0), block.at(1), block.at(2)}, shared_bytes};
  Handle::change(written, [&] { function.launch(options, arguments); });
}

void bind_device(nb::module_& m) {
  nb::class_<Device> device(m, "Device");
  device.def("id", &Device::id)
      .def("platform", &Device::platform)
      .def("stream",
           [](const Device& own) { return reinterpret_cast<std::uintptr_t>(own.stream().native); })
      .def("kind", &Device::kind)
      .def("uuid", &Device::uuid)
      .def("pci_address", &Device::pci_address)
      .def("memory", &Device::memory)
      .def("name", printed<Device>);
  define(device, "synchronize", [](const Device& own) { own.synchronize(); });
  define(device, "release_unused_memory", [](const Device& own) { own.release_unused_memory(); });
  define(m, "parse_device", Device::parse);
  define(m, "devices",
         [](Maybe<Platform> platform) { return platform ? devices(*platform) : devices(); });
  m.def("default_backend", default_backend);
  m.def("default_device", default_device);
  bind_scope<DefaultDevice, Device>(m, "DefaultDevice");
}

}  // namespace

void bind_devices(nb::module_& m) {
  bind_device(m);
  bind_scope<ProfileRegion, std::string>(m, "ProfileRegion");
  bind_scope<Progress, Communicator>(m, "Progress");
  nb::class_<Function>(m, "Function").def("launch", launch_kernel);
  nb::class_<SourceModule> module(m, "SourceModule");
  module.def("log", [](const SourceModule& own) { return text_of(own.log()); });
  define(module, "function",
         [](const SourceModule& own, std::string_view name) { return own.function(name); });
  define(m, "compile",
         [](const std::string& source, const std::vector<std::string>& options,
            const std::string& file_name) {
           return SourceModule(source, {options, file_name});
         });
}

}  // namespace shardwise::python
