if(NOT TARGET shardwise_command)
  return()
endif()

add_test(NAME slurm.jobs COMMAND ${Python_EXECUTABLE} -B -m pytest -q -rs -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR}/test_jobs.py)
set(programs SHARDWISE_TEST_BIN=$<TARGET_FILE_DIR:shardwise_command>
    SHARDWISE_TEST_MPIEXEC=${MPIEXEC_EXECUTABLE})
set_tests_properties(slurm.jobs PROPERTIES
  ENVIRONMENT "${programs}" LABELS cpu SKIP_RETURN_CODE 77 TIMEOUT 900)
