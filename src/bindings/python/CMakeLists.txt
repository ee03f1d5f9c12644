# The package `shardwise`. In the build folder it is python/shardwise, and the install component
# `python` is what goes into a wheel.

set(package ${PROJECT_BINARY_DIR}/python/shardwise)
nanobind_add_module(shardwise_python NB_DOMAIN shardwise NB_SUPPRESS_WARNINGS
  native/array.cpp native/casters.cpp native/creation.cpp native/devices.cpp native/elementwise.cpp
  native/errors.cpp native/exchange.cpp native/files.cpp native/handle.cpp native/linalg.cpp
  native/locks.cpp native/manipulation.cpp native/module.cpp native/ranks.cpp native/reductions.cpp
  native/transforms.cpp)
shardwise_compile_options(shardwise_python)
target_compile_definitions(shardwise_python PRIVATE
  SHARDWISE_VERSION="${PROJECT_VERSION}" OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(shardwise_python PRIVATE shardwise ${CMAKE_DL_LIBS})
set_target_properties(shardwise_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/shardwise
     shardwise/*.py shardwise/*.pyi shardwise/py.typed)
foreach(module IN LISTS modules)
  add_custom_command(OUTPUT ${package}/${module} DEPENDS shardwise/${module} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/shardwise/${module} ${package}/${module})
endforeach()
list(TRANSFORM modules PREPEND ${package}/ OUTPUT_VARIABLE copies)
add_custom_target(shardwise_python_modules DEPENDS ${copies})
add_dependencies(shardwise_python shardwise_python_modules)
