#include "topics.hpp"

NB_MODULE(_core, m) {
  namespace python = shardwise::python;
  // The Runtime and the classes are meant to last until the process ends.
  nanobind::set_leak_warnings(false);
  m.attr("version") = SHARDWISE_VERSION;
  for (const auto bind :
       {python::bind_errors, python::bind_devices, python::bind_ranks, python::bind_array,
        python::bind_exchange, python::bind_creation, python::bind_elementwise,
        python::bind_reductions, python::bind_manipulation, python::bind_linalg, python::bind_files,
        python::bind_transforms}) {
    bind(m);
  }
}
