# What `cmake --install` puts in a prefix. Nothing in it names the prefix, so it can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(templates ${PROJECT_SOURCE_DIR}/scripts/package)
set(generated ${PROJECT_BINARY_DIR}/package)

# shardwise_path_between(RESULT FROM TO): for two folders that GNUInstallDirs names.
function(shardwise_path_between result from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} NORMALIZE)
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} NORMALIZE)
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY ${from} OUTPUT_VARIABLE path)
  set(${result} ${path} PARENT_SCOPE)
endfunction()

set(installed shardwise)
foreach(target shardwise_command shardwise_fortran)
  if(TARGET ${target})
    list(APPEND installed ${target})
  endif()
endforeach()

# Our library is found beside its user, and MPI and HDF5 where they were at build time.
shardwise_path_between(bin_to_lib ${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR})
set_property(TARGET ${installed} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
foreach(target IN LISTS installed)
  if(target STREQUAL "shardwise_command")
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
  else()
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  endif()
endforeach()

install(TARGETS ${installed} EXPORT shardwise INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/shardwise TYPE INCLUDE)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY apps/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/apps)
install(DIRECTORY slurm TYPE DOC OPTIONAL USE_SOURCE_PERMISSIONS)

include(${CMAKE_CURRENT_LIST_DIR}/Notices.cmake)
install(DIRECTORY ${SHARDWISE_NOTICES} TYPE DOC REGEX "/(nanobind|robin_map)\\.txt$" EXCLUDE)
if(SHARDWISE_WITH_PYTHON)
  install(DIRECTORY ${SHARDWISE_NOTICES} DESTINATION shardwise COMPONENT python EXCLUDE_FROM_ALL)
endif()

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shardwise)
install(EXPORT shardwise NAMESPACE shardwise:: FILE shardwise-targets.cmake
        DESTINATION ${cmake_folder})
configure_file(${templates}/shardwise-config.cmake.in ${generated}/shardwise-config.cmake @ONLY)
write_basic_package_version_file(${generated}/shardwise-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${generated}/shardwise-config.cmake ${generated}/shardwise-config-version.cmake
        DESTINATION ${cmake_folder})

# pkg-config names MPI too, so that a plain compiler will do as well as mpicc.
set(pkgconfig_folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
shardwise_path_between(pkgconfig_to_include ${pkgconfig_folder} ${CMAKE_INSTALL_INCLUDEDIR})
list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_compile_flags)
list(JOIN mpi_compile_flags " " mpi_compile_flags)
list(JOIN MPI_C_LIBRARIES " " mpi_libraries)
configure_file(${templates}/shardwise.pc.in ${generated}/shardwise.pc @ONLY)
install(FILES ${generated}/shardwise.pc DESTINATION ${pkgconfig_folder})
if(TARGET shardwise_fortran)
  configure_file(${templates}/shardwise-fortran.pc.in ${generated}/shardwise-fortran.pc @ONLY)
  install(FILES ${generated}/shardwise-fortran.pc DESTINATION ${pkgconfig_folder})
endif()

set(module_folder ${CMAKE_INSTALL_DATADIR}/modulefiles/shardwise)
shardwise_path_between(module_to_prefix ${module_folder} ${CMAKE_INSTALL_PREFIX})
configure_file(${templates}/modulefile.in ${generated}/modulefile @ONLY)
install(FILES ${generated}/modulefile DESTINATION ${module_folder} RENAME ${PROJECT_VERSION})

if(TARGET shardwise_manual)
  install(FILES ${generated}/shardwise.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${generated}/completion.bash RENAME shardwise
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()
