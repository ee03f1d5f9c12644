if(NOT SHARDWISE_WITH_PYTHON OR NOT TARGET shardwise_command)
  return()
endif()

set(pytest ${Python_EXECUTABLE} -B -m pytest -q -rs --tb=short --color=no -p no:cacheprovider)
set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/command
    PYTHONHASHSEED=0 SCIPY_ARRAY_API=1 HYPOTHESIS_STORAGE_DIRECTORY=${CMAKE_CURRENT_BINARY_DIR}
    SHARDWISE_TEST_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
    "SHARDWISE_TEST_LAUNCHER=${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}")

# Every rank runs every test of this folder.
foreach(ranks 1 3)
  add_test(NAME python.np${ranks} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
           ${MPIEXEC_PREFLAGS} ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/lockstep)
  set_tests_properties(python.np${ranks} PROPERTIES LABELS cpu PROCESSORS ${ranks} TIMEOUT 600
    ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT};${environment};SHARDWISE_DEVICE=cpu")
endforeach()

foreach(topic examples jobs)
  add_test(NAME python.${topic} COMMAND ${pytest} -p conftest ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(python.${topic} PROPERTIES
    ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT};${environment}" LABELS cpu TIMEOUT 600)
endforeach()

shardwise_add_simulation(python RANKS 2 ENVIRONMENT ${environment}
  COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/lockstep/gpu_test.py)
