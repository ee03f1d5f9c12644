if(NOT TARGET shardwise_command)
  return()
endif()

add_executable(test_excerpts excerpts.cpp)
shardwise_test_options(test_excerpts)
target_link_libraries(test_excerpts PRIVATE shardwise::shardwise)
shardwise_add_simulation(excerpts COMMAND $<TARGET_FILE:test_excerpts> kernels RANKS 2)

add_test(NAME docs.manual COMMAND ${Python_EXECUTABLE} -B -m pytest -q -rs -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR}/test_manual.py)
set(environment ${SHARDWISE_TEST_ENVIRONMENT} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/command
    SHARDWISE_TEST_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
    "SHARDWISE_TEST_LAUNCHER=${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}"
    SHARDWISE_TEST_MPICC=${MPI_C_COMPILER} SHARDWISE_TEST_MPICXX=${MPI_CXX_COMPILER}
    SHARDWISE_TEST_MPIFORT=${MPI_Fortran_COMPILER}
    SHARDWISE_TEST_FLAGS=$<$<BOOL:${SHARDWISE_SANITIZE}>:-fsanitize=address$<COMMA>undefined>)
set_tests_properties(docs.manual PROPERTIES ENVIRONMENT "${environment}" LABELS cpu TIMEOUT 600)
