# shardwise_add_on_grids(NAME GRIDS COMMAND...): the tests NAME.grid.GRID, on the CPU.
function(shardwise_add_on_grids name grids)
  foreach(grid IN LISTS grids)
    add_test(NAME ${name}.grid.${grid} COMMAND ${ARGN} --grid ${grid})
    set_tests_properties(${name}.grid.${grid} PROPERTIES
      ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT}" LABELS cpu PROCESSORS 4 TIMEOUT 1200)
  endforeach()
endfunction()

# shardwise_add_cases(NAME TABLE.py [SIMULATE] [STREAM option...])
#
# Runs a table of cases (see cases.py) as the tests NAME.DEVICE.npN, at 1 to 4 ranks, and on a grid.
# SIMULATE adds simulation.NAME, for the cases that ask for it, with no pool so that arrays have their true bounds.
# STREAM adds NAME.streamed, with those options of run_cases.py.
function(shardwise_add_cases name table)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" STREAM)
  if(NOT TARGET shardwise_command)
    return()
  endif()
  set(run ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run_cases.py
      ${CMAKE_CURRENT_SOURCE_DIR}/${table} --command $<TARGET_FILE:shardwise_command>
      --launcher "${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}")
  foreach(device cpu gpu)
    foreach(ranks 1 2 3 4)
      set(test ${name}.${device}.np${ranks})
      add_test(NAME ${test} COMMAND ${run} --device ${device} --ranks ${ranks})
      set_tests_properties(${test} PROPERTIES
        ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT}"
        LABELS ${device} PROCESSORS ${ranks} SKIP_RETURN_CODE 77 TIMEOUT 1200)
    endforeach()
  endforeach()
  shardwise_add_on_grids(${name} 2x3 ${run})
  if(given_STREAM)
    add_test(NAME ${name}.streamed COMMAND ${run} --ranks 3 ${given_STREAM})
    set_tests_properties(${name}.streamed PROPERTIES
      ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT}" LABELS cpu PROCESSORS 3 TIMEOUT 1200)
  endif()
  if("SIMULATE" IN_LIST ARGN AND SHARDWISE_WITH_CUDA AND NOT SHARDWISE_SANITIZE)
    add_test(NAME simulation.${name} COMMAND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/simulate ${run}
             --device gpu --ranks 3 --simulated)
    set_tests_properties(simulation.${name} PROPERTIES
      ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT};SIMULATED_GPUS=3;SHARDWISE_POOL_LIMIT=0"
      LABELS simulation PROCESSORS 3 TIMEOUT 600)
  endif()
endfunction()

if(NOT TARGET shardwise_command)
  return()
endif()

# Each rank count gets a seed of its own. A GPU compiles a kernel for each step, so it gets fewer.
set(families_cpu 100)
set(families_gpu 6)
foreach(device cpu gpu)
  foreach(ranks 1 2 3 4)
    set(test numpy.${device}.np${ranks})
    add_test(NAME ${test} COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/compare.py
             --command $<TARGET_FILE:shardwise_command>
             --launcher "${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}"
             --device ${device} --ranks ${ranks} --seeds ${ranks} --families ${families_${device}})
    set_tests_properties(${test} PROPERTIES
      ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT}"
      LABELS ${device} PROCESSORS ${ranks} SKIP_RETURN_CODE 77 TIMEOUT 600)
  endforeach()
endforeach()

shardwise_add_on_grids(numpy "2x2;2x3;1x3;2x2x2"
  ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/compare.py
  --command $<TARGET_FILE:shardwise_command> --launcher "${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}"
  --seeds 5 --families 60)
