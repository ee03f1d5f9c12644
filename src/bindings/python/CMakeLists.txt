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

# The library and the command lie in the package as they do in a prefix, so the command's own
# search path fits. A wheel has no symbolic links, and so only the name that is loaded.
if(SHARDWISE_INSTALL)
  include(GNUInstallDirs)
  set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
  set_target_properties(shardwise_python PROPERTIES
    INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR} INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS shardwise_python DESTINATION shardwise ${in_wheel})
  install(DIRECTORY shardwise DESTINATION . ${in_wheel} PATTERN __pycache__ EXCLUDE)
  set(folder shardwise/${CMAKE_INSTALL_LIBDIR})
  install(TARGETS shardwise LIBRARY DESTINATION ${folder} ${in_wheel} NAMELINK_SKIP)
  install(CODE "set(folder \$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder})
    file(RENAME \${folder}/$<TARGET_FILE_NAME:shardwise> \${folder}/$<TARGET_SONAME_FILE_NAME:shardwise>)"
    ${in_wheel})
  if(TARGET shardwise_command)
    install(TARGETS shardwise_command DESTINATION shardwise/bin ${in_wheel})
  endif()
endif()
