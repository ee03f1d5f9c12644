if(NOT TARGET shardwise_command)
  return()
endif()

foreach(topic eval language errors launchers files meaning formats coordinates outputs limits bench
        project xdmf streaming plot)
  add_test(NAME command.${topic} COMMAND ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
           ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set(programs SHARDWISE_TEST_BIN=$<TARGET_FILE_DIR:shardwise_command>
      "SHARDWISE_TEST_LAUNCHER=${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}")
  set_tests_properties(command.${topic} PROPERTIES
    ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT};${programs}" LABELS cpu TIMEOUT 600)
endforeach()

# scripts/fuzz links and runs these. They are compiled here so that they keep up with the parsers.
add_library(fuzz_targets OBJECT ../fuzz/expression_fuzz.cpp ../fuzz/selection_fuzz.cpp)
shardwise_test_options(fuzz_targets)
set_target_properties(fuzz_targets PROPERTIES UNITY_BUILD OFF)
target_include_directories(fuzz_targets PRIVATE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/apps/shardwise)

# scripts/compare compiles this peer for itself. Here it meets the warnings and the linter.
add_library(hand_written_peer OBJECT ${PROJECT_SOURCE_DIR}/scripts/peers/hand_written.cpp)
shardwise_test_options(hand_written_peer)
target_compile_options(hand_written_peer PRIVATE -fopenmp-simd)
target_compile_definitions(hand_written_peer PRIVATE VALUE_TYPE=double)
target_link_libraries(hand_written_peer PRIVATE shardwise::shardwise)
