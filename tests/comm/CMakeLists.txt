shardwise_add_test(comm SOURCES agreeing.cpp moving.cpp nodes.cpp reducing.cpp
  RANKS 1 2 3 4 5 DEVICES cpu gpu)

add_executable(comm_scenarios scenarios.cpp)
shardwise_test_options(comm_scenarios)
target_link_libraries(comm_scenarios PRIVATE shardwise::shardwise)

# It counts the calls that the library makes to MPI. scripts/traffic prints its table.
add_executable(comm_traffic traffic.cpp)
shardwise_test_options(comm_traffic)
target_link_libraries(comm_traffic PRIVATE shardwise::shardwise)
set_target_properties(comm_traffic PROPERTIES ENABLE_EXPORTS ON)
add_test(NAME comm.traffic.np16
  COMMAND ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
          ${CMAKE_CURRENT_SOURCE_DIR}/test_traffic.py)

add_executable(comm_profiled profiled.cpp)
shardwise_test_options(comm_profiled)
target_link_libraries(comm_profiled PRIVATE shardwise::shardwise)
set_target_properties(comm_profiled PROPERTIES ENABLE_EXPORTS ON)
if(TARGET shardwise_command)
  shardwise_add_command_test(comm.profile test_profile.py)
endif()

# scripts/test-large runs this one.
add_executable(test_comm_large EXCLUDE_FROM_ALL large.cpp)
shardwise_compile_options(test_comm_large)
target_link_libraries(test_comm_large PRIVATE shardwise_test_support shardwise_internal)

add_test(NAME comm.two-hosts
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/two-hosts 3 $<TARGET_FILE:test_comm>)
add_test(NAME comm.jobs
  COMMAND ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
          ${CMAKE_CURRENT_SOURCE_DIR}/test_jobs.py)
set(environment ${SHARDWISE_TEST_ENVIRONMENT} SHARDWISE_DEVICE=cpu MPIEXEC=${MPIEXEC_EXECUTABLE}
  COMM_SCENARIOS=$<TARGET_FILE:comm_scenarios> COMM_TRAFFIC=$<TARGET_FILE:comm_traffic>)
set_tests_properties(comm.two-hosts comm.jobs comm.traffic.np16 PROPERTIES
  ENVIRONMENT "${environment}" LABELS cpu RUN_SERIAL ON SKIP_RETURN_CODE 77 TIMEOUT 300)
