# Lets Open MPI run more ranks than there are cores, as root, and on loopback alone. Other MPIs
# ignore these. Its launcher would wait two seconds after each job that fails or is skipped.
set(SHARDWISE_TEST_ENVIRONMENT
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
  OMPI_MCA_odls_base_sigkill_timeout=0)

# Optimising tests would cost more in compiling than it saves in running.
function(shardwise_test_options target)
  shardwise_compile_options(${target})
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# shardwise_add_test(NAME SOURCES file... [RANKS 1 2 3 4] [DEVICES cpu gpu] [TIMEOUT seconds])
#
# Builds bin/test_NAME and runs it under mpirun, as the test NAME.DEVICE.npN, for each rank count
# (1 by default) and default device (cpu by default). With no GPU the gpu tests show as skipped.
function(shardwise_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT "SOURCES;RANKS;DEVICES")
  if(NOT arg_RANKS)
    set(arg_RANKS 1)
  endif()
  if(NOT arg_DEVICES)
    set(arg_DEVICES cpu)
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 300)
  endif()
  add_executable(test_${name} ${arg_SOURCES})
  shardwise_test_options(test_${name})
  target_link_libraries(test_${name} PRIVATE shardwise_test_support shardwise_internal)
  foreach(device IN LISTS arg_DEVICES)
    foreach(ranks IN LISTS arg_RANKS)
      set(test ${name}.${device}.np${ranks})
      add_test(NAME ${test} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
               ${MPIEXEC_PREFLAGS} $<TARGET_FILE:test_${name}>)
      set_tests_properties(${test} PROPERTIES
        ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT};SHARDWISE_DEVICE=${device}"
        LABELS ${device} PROCESSORS ${ranks} SKIP_RETURN_CODE 77 TIMEOUT ${arg_TIMEOUT})
    endforeach()
  endforeach()
endfunction()

# shardwise_add_command_test(NAME FILE): a pytest file that starts programs through command/launch.py.
function(shardwise_add_command_test name file)
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
           -p conftest ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set(places SHARDWISE_TEST_BIN=$<TARGET_FILE_DIR:shardwise_command>
      "SHARDWISE_TEST_LAUNCHER=${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}"
      PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/command)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT};${places}" LABELS cpu TIMEOUT 600)
endfunction()
