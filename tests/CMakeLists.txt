include(support/AddTest.cmake)
include(simulation/Simulation.cmake)

add_library(shardwise_test_support OBJECT support/main.cpp)
shardwise_test_options(shardwise_test_support)
if(Catch2_VERSION VERSION_GREATER_EQUAL 3)
  target_compile_definitions(shardwise_test_support PUBLIC SHARDWISE_CATCH2_V3)
endif()
target_include_directories(shardwise_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(shardwise_test_support PUBLIC shardwise_private_headers Catch2::Catch2)

find_package(Python COMPONENTS Interpreter)

# The simulation comes last, since it runs the other folders' programs.
foreach(area numpy backend comm comm/gpu array collective ops/elementwise ops/reduction ops/order
        ops/shape ops/indexed ops/numerics ops/linalg transform/grad transform/jit io io/nfs
        bindings python command command/train
        slurm docs package simulation)
  add_subdirectory(${area})
endforeach()
