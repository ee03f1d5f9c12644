if(NOT TARGET shardwise_manual OR SHARDWISE_SANITIZE)
  return()
endif()

set(topics installed subproject)
if(SHARDWISE_WITH_PYTHON)
  list(APPEND topics wheel)
endif()
foreach(topic IN LISTS topics)
  add_test(NAME package.${topic} COMMAND ${Python_EXECUTABLE} -B -m pytest -q -rs -p no:cacheprovider
           ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set(environment ${SHARDWISE_TEST_ENVIRONMENT} SHARDWISE_TEST_BUILD=${PROJECT_BINARY_DIR}
      "SHARDWISE_TEST_LAUNCHER=${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}"
      CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} FC=${CMAKE_Fortran_COMPILER}
      CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND})
  set_tests_properties(package.${topic} PROPERTIES
    ENVIRONMENT "${environment}" LABELS cpu TIMEOUT 3000)
endforeach()
