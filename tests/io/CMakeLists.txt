shardwise_add_test(io SOURCES local_arrays_test.cpp values_test.cpp refusals_test.cpp
                   RANKS 1 2 3 4 DEVICES cpu gpu)
set_target_properties(test_io PROPERTIES UNITY_BUILD ON)

# The tests in Python compare with h5py and NumPy, kill jobs and fill disks, through this program.

add_executable(io_player player/faults.cpp player/player.cpp)
shardwise_test_options(io_player)
target_include_directories(io_player PRIVATE ..)
target_link_libraries(io_player PRIVATE shardwise_internal nlohmann_json::nlohmann_json)
set_target_properties(io_player PROPERTIES ENABLE_EXPORTS ON)  # MPI's calls go through it too.

function(shardwise_add_file_tests name)
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
           -p file_fixtures ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  get_property(lacks GLOBAL PROPERTY SHARDWISE_LACKS)
  list(JOIN MPIEXEC_PREFLAGS " " flags)
  set(environment ${SHARDWISE_TEST_ENVIRONMENT} SHARDWISE_DEVICE=cpu PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/io
      "SHARDWISE_LAUNCHER=${MPIEXEC_EXECUTABLE} ${flags} ${MPIEXEC_NUMPROC_FLAG}"
      SHARDWISE_IO_PLAYER=$<TARGET_FILE:io_player> HDF5_VERSION=${HDF5_VERSION}
      "SHARDWISE_LACKS=${lacks}")
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${environment}" LABELS cpu TIMEOUT 600)
endfunction()

foreach(topic writing reading conventions filters tables zarr netcdf patterns kills full_disks sharing scale releases)
  shardwise_add_file_tests(io.${topic} test_${topic}.py)
endforeach()

# The same expectations hold for writes in the background and for streamed reads.
foreach(topic writing reading filters zarr netcdf patterns)
  shardwise_add_file_tests(io.deferred.${topic} test_${topic}.py)
  set_property(TEST io.deferred.${topic} APPEND PROPERTY ENVIRONMENT IO_PLAYER_DEFERS=1)
endforeach()

# Only `ctest -C exhaustive` runs these, as scripts/test-files does.
shardwise_add_file_tests(io.exhaustive -s --exhaustive -m exhaustive CONFIGURATIONS exhaustive)
set_tests_properties(io.exhaustive PROPERTIES TIMEOUT 3600)
add_test(NAME io.exhaustive.large CONFIGURATIONS exhaustive
         COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ${MPIEXEC_PREFLAGS}
                 $<TARGET_FILE:test_io> [large])
set_tests_properties(io.exhaustive.large PROPERTIES
  ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT}" TIMEOUT 600)

# scripts/fuzz links and runs these. They are compiled here so that they keep up with the parsers.
add_library(io_fuzz_targets OBJECT
  ../fuzz/codecs_fuzz.cpp ../fuzz/netcdf3_fuzz.cpp ../fuzz/npy_fuzz.cpp ../fuzz/zarr_fuzz.cpp)
shardwise_test_options(io_fuzz_targets)
set_target_properties(io_fuzz_targets PROPERTIES UNITY_BUILD OFF)
target_link_libraries(io_fuzz_targets PRIVATE shardwise_private_headers nlohmann_json::nlohmann_json)
