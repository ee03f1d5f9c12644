shardwise_add_test(machine SOURCES binding_test.cpp judgment_test.cpp nccl_link_test.cpp)

shardwise_add_test(transport SOURCES transport_test.cpp RANKS 2 3 4 DEVICES cpu gpu)
# The library looks up MPIX_Query_cuda_support, which the test answers itself.
set_target_properties(test_transport PROPERTIES ENABLE_EXPORTS ON)

# Two ranks on one host and one on the other, then two on each.
foreach(ranks 3 4)
  add_test(NAME transport.two-hosts.np${ranks}
           COMMAND ${PROJECT_SOURCE_DIR}/tests/comm/two-hosts ${ranks} $<TARGET_FILE:test_transport>)
  set_tests_properties(transport.two-hosts.np${ranks} PROPERTIES
    ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT};SHARDWISE_DEVICE=cpu;MPIEXEC=${MPIEXEC_EXECUTABLE}"
    LABELS cpu PROCESSORS ${ranks} SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()

if(NOT TARGET shardwise_command)
  return()
endif()

function(add_node_script name script label)
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
                                ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set(environment ${SHARDWISE_TEST_ENVIRONMENT} MPIEXEC=${MPIEXEC_EXECUTABLE}
      SHARDWISE_COMMAND=$<TARGET_FILE:shardwise_command> ${ARGN})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${environment}" LABELS ${label} PROCESSORS 4 TIMEOUT 600)
endfunction()

add_node_script(machine.commands test_commands.py cpu)

if(NOT SHARDWISE_WITH_CUDA OR SHARDWISE_SANITIZE)
  return()
endif()
find_path(SHARDWISE_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
mark_as_advanced(SHARDWISE_NCCL_INCLUDE_DIR)
if(NOT SHARDWISE_NCCL_INCLUDE_DIR)
  message(STATUS "Shardwise: no nccl.h, so NCCL is not simulated")
  return()
endif()

add_library(simulated_nccl SHARED pretend_nccl.cpp)
shardwise_test_options(simulated_nccl)
target_include_directories(simulated_nccl SYSTEM PRIVATE
  ${CUDAToolkit_INCLUDE_DIRS} ${SHARDWISE_NCCL_INCLUDE_DIR})
target_include_directories(simulated_nccl PRIVATE ${PROJECT_SOURCE_DIR}/tests/simulation)
target_link_libraries(simulated_nccl PRIVATE simulated_cuda)
set_target_properties(simulated_nccl PROPERTIES
  OUTPUT_NAME nccl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib
  UNITY_BUILD OFF)  # Included from a unity file, its types would be taken for a header's.
add_node_script(simulation.nccl test_simulated.py simulation
  SIMULATE=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/simulate PRETEND_NCCL=$<TARGET_FILE_DIR:simulated_nccl>
  TRANSPORT_TESTS=$<TARGET_FILE:test_transport>)
