# A pretend libcuda and libnvrtc, which run kernels' text on the host. The library under test is the
# one that is shipped; it finds these through LD_LIBRARY_PATH. Nothing here is installed.
if(NOT SHARDWISE_WITH_CUDA OR SHARDWISE_SANITIZE)
  return()
endif()
include(Simulation.cmake)

set(libraries ${CMAKE_CURRENT_BINARY_DIR}/lib)
set(kernels ${CMAKE_CURRENT_BINARY_DIR}/kernels)
configure_file(simulate.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/simulate @ONLY
               FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                WORLD_READ WORLD_EXECUTE)

function(add_pretend_library name version)
  set(target simulated_${name})
  add_library(${target} SHARED ${ARGN})
  shardwise_compile_options(${target})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(${target} PRIVATE SIMULATION_KERNELS="${kernels}")
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${libraries})
endfunction()

add_pretend_library(cuda 1
  driver/devices.cpp driver/execution.cpp driver/graphs.cpp driver/machine.cpp
  driver/memory.cpp driver/modules.cpp
  driver/streams.cpp)
# The fortified longjmp refuses to change stacks.
target_compile_options(simulated_cuda PRIVATE -U_FORTIFY_SOURCE)
target_link_options(simulated_cuda PRIVATE LINKER:-Bsymbolic)

add_pretend_library(nvrtc ${CUDAToolkit_VERSION_MAJOR} compiler/host_build.cpp compiler/nvrtc.cpp)
target_compile_definitions(simulated_nvrtc PRIVATE
  SIMULATION_COMPILER="${CMAKE_CXX_COMPILER}" SIMULATION_LINKER="${CMAKE_LINKER}"
  SIMULATION_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}" SIMULATION_DRIVER="$<TARGET_FILE:simulated_cuda>"
  SIMULATION_REAL_NVRTC="${CUDA_nvrtc_LIBRARY}" SIMULATION_CUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR}
  SIMULATION_CUDA_MINOR=${CUDAToolkit_VERSION_MINOR})
add_dependencies(simulated_nvrtc simulated_cuda)

math(EXPR cufft_version "${CUDAToolkit_VERSION_MAJOR} - 1")
add_pretend_library(cublas ${CUDAToolkit_VERSION_MAJOR} libraries/cublas.cpp)
add_pretend_library(cufft ${cufft_version} libraries/cufft.cpp)
add_pretend_library(cusolver ${cufft_version} libraries/cusolver.cpp)
target_include_directories(simulated_cusolver PRIVATE
  $<TARGET_PROPERTY:shardwise_internal,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(simulated_cusolver PRIVATE simulated_cuda)
target_link_libraries(simulated_cublas PRIVATE simulated_cuda)
target_link_libraries(simulated_cufft PRIVATE simulated_cuda)

add_custom_command(OUTPUT kernels.cleared
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${kernels}
  COMMAND ${CMAKE_COMMAND} -E touch kernels.cleared
  DEPENDS simulated_cuda simulated_nvrtc compiler/shim.cuh kernel_interface.hpp
  COMMENT "Dropping kernels that an older simulation built")
add_custom_target(simulation ALL DEPENDS kernels.cleared)
add_dependencies(simulation simulated_cublas simulated_cufft simulated_cusolver)

add_executable(simulation_faults faults_test.cpp)
shardwise_test_options(simulation_faults)
target_link_libraries(simulation_faults PRIVATE shardwise_test_support shardwise_internal)
shardwise_add_simulation(faults COMMAND $<TARGET_FILE:simulation_faults> GPUS 7)

# Left to `scripts/gpu-simulate programs`: the cases tagged [wide], and the other rank counts.
set(quick "~[.]~[wide]~[hardware]")
shardwise_add_simulation(gpu COMMAND $<TARGET_FILE:test_gpu> "${quick},[two-gpus]" GPUS 2)
shardwise_add_simulation(kernel.np1 COMMAND $<TARGET_FILE:test_kernel> "${quick},[two-gpus]" GPUS 2)
foreach(area kernel arrays comm io)
  shardwise_add_simulation(${area}.np3 COMMAND $<TARGET_FILE:test_${area}> ${quick} RANKS 3)
endforeach()

if(SHARDWISE_BUILD_APPS)
  add_test(NAME simulation.command
           COMMAND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/simulate ${CMAKE_CURRENT_SOURCE_DIR}/command_test.sh
                   ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${CUDAToolkit_VERSION_MAJOR}
                   ${MPIEXEC_EXECUTABLE} ${MPIEXEC_PREFLAGS} ${MPIEXEC_NUMPROC_FLAG})
  add_test(NAME simulation.numpy
           COMMAND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/simulate ${Python_EXECUTABLE} -B
                   ${PROJECT_SOURCE_DIR}/tests/numpy/compare.py --device gpu --ranks 2 --families 2
                   --command $<TARGET_FILE:shardwise_command>
                   --launcher "${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}")
  set_tests_properties(simulation.command simulation.numpy PROPERTIES
    ENVIRONMENT "${SHARDWISE_TEST_ENVIRONMENT}" LABELS simulation PROCESSORS 2 TIMEOUT 600)
endif()
