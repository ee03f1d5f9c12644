shardwise_add_layer(bindings
  c/arguments.cpp c/arrays.cpp c/boundary.cpp c/files.cpp c/grids.cpp c/handles.cpp
  c/reductions.cpp c/result.cpp c/runtime.cpp fortran/support.cpp binding.cpp)

if(SHARDWISE_WITH_FORTRAN)
  # gfortran keeps its header beside its libraries, where another C compiler would not look.
  find_path(SHARDWISE_FORTRAN_BINDING_INCLUDE ISO_Fortran_binding.h
            HINTS ${CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES}
                  ${CMAKE_Fortran_IMPLICIT_LINK_DIRECTORIES}
            PATH_SUFFIXES include flang)
  add_library(shardwise_descriptor OBJECT fortran/descriptor.c)
  shardwise_compile_options(shardwise_descriptor)
  set_target_properties(shardwise_descriptor PROPERTIES POSITION_INDEPENDENT_CODE ON)
  if(SHARDWISE_FORTRAN_BINDING_INCLUDE)
    # A copy, since that folder also has headers that stand in for the C compiler's own.
    configure_file(${SHARDWISE_FORTRAN_BINDING_INCLUDE}/ISO_Fortran_binding.h
                   binding/ISO_Fortran_binding.h COPYONLY)
    target_include_directories(shardwise_descriptor SYSTEM PRIVATE
                               ${CMAKE_CURRENT_BINARY_DIR}/binding)
  endif()

  add_library(shardwise_fortran SHARED fortran/shardwise.f90
              $<TARGET_OBJECTS:shardwise_descriptor>)
  # Ninja does not follow Fortran's own include lines.
  file(GLOB parts fortran/*.inc)
  set_source_files_properties(fortran/shardwise.f90 PROPERTIES OBJECT_DEPENDS "${parts}")
  add_library(shardwise::fortran ALIAS shardwise_fortran)
  shardwise_fortran_options(shardwise_fortran)
  get_target_property(modules shardwise_fortran Fortran_MODULE_DIRECTORY)
  target_include_directories(shardwise_fortran INTERFACE $<BUILD_INTERFACE:${modules}>)
  target_link_libraries(shardwise_fortran PUBLIC MPI::MPI_Fortran PRIVATE shardwise)
  set_target_properties(shardwise_fortran PROPERTIES EXPORT_NAME fortran
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()

if(SHARDWISE_INSTALL)
  include(GNUInstallDirs)
  if(SHARDWISE_WITH_FORTRAN)
    # Not in include/ itself, which compilers do not search for modules when it is /usr/include.
    set(folder ${CMAKE_INSTALL_INCLUDEDIR}/shardwise/fortran)
    target_include_directories(shardwise_fortran INTERFACE $<INSTALL_INTERFACE:${folder}>)
    install(FILES ${modules}/shardwise.mod DESTINATION ${folder})
  endif()
  # A module file fits one compiler. The others compile this.
  install(DIRECTORY fortran DESTINATION ${CMAKE_INSTALL_DATADIR}/shardwise
          FILES_MATCHING PATTERN *.f90 PATTERN *.inc PATTERN *.c)
endif()
