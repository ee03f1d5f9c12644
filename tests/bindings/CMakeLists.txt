if(NOT TARGET smooth)
  return()
endif()

add_executable(test_c c_test.c)
shardwise_test_options(test_c)
set_target_properties(test_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(test_c PRIVATE shardwise::shardwise m)
set(topics c)

shardwise_add_test(c_memory SOURCES memory_test.cpp RANKS 2 DEVICES cpu gpu)
shardwise_add_simulation(c_memory COMMAND $<TARGET_FILE:test_c_memory> RANKS 2)

if(SHARDWISE_WITH_FORTRAN)
  add_executable(test_fortran fortran_test.f90)
  add_executable(test_fortran_grid grid_test.f90)
  foreach(target test_fortran test_fortran_grid)
    shardwise_fortran_options(${target})
    target_compile_options(${target} PRIVATE -O0 $<$<Fortran_COMPILER_ID:GNU>:-Wno-compare-reals>)
    target_link_libraries(${target} PRIVATE shardwise::fortran)
  endforeach()
  list(APPEND topics fortran)
endif()

foreach(topic IN LISTS topics)
  add_test(NAME bindings.${topic} COMMAND ${Python_EXECUTABLE} -B -m pytest -q -rs -p no:cacheprovider
           ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set(programs SHARDWISE_TEST_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
      "SHARDWISE_TEST_LAUNCHER=${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}"
      PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/command)
  set_tests_properties(bindings.${topic} PROPERTIES
    ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT};${programs}" LABELS cpu TIMEOUT 600)
endforeach()
