shardwise_add_test(shape SOURCES shape_test.cpp RANKS 1 2 3 4 DEVICES cpu gpu)
shardwise_add_simulation(shape COMMAND $<TARGET_FILE:test_shape> "[kernels]" RANKS 2)
shardwise_add_cases(shape_cases shape_cases.py SIMULATE STREAM --block 500)

if(TARGET heat)
  add_test(NAME heat COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_heat.py
           $<TARGET_FILE:heat> ${MPIEXEC_EXECUTABLE} ${MPIEXEC_PREFLAGS} ${MPIEXEC_NUMPROC_FLAG})
  set_tests_properties(heat PROPERTIES
    ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT};SHARDWISE_DEVICE=cpu"
    LABELS cpu PROCESSORS 3 TIMEOUT 300)
endif()
