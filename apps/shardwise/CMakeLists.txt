find_package(CLI11 2.1 QUIET)
if(NOT CLI11_FOUND)
  shardwise_missing("CLI11 2.1 or later for its command" libcli11-dev)
endif()

add_library(shardwise_command_libraries INTERFACE)
target_include_directories(shardwise_command_libraries INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(shardwise_command_libraries INTERFACE
  shardwise::shardwise fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)

add_library(shardwise_subcommands STATIC subcommands.cpp)
shardwise_compile_options(shardwise_subcommands)
target_link_libraries(shardwise_subcommands PUBLIC shardwise_command_libraries)

# shardwise_add_command_part(NAME SOURCE...): one folder of the command.
function(shardwise_add_command_part name)
  set(target shardwise_command_${name})
  add_library(${target} OBJECT ${ARGN})
  shardwise_compile_options(${target})
  target_link_libraries(${target} PUBLIC shardwise_command_libraries)
  target_link_libraries(shardwise_subcommands PRIVATE ${target})
endfunction()

foreach(part frame language eval files plot machine train bench)
  add_subdirectory(${part})
endforeach()

add_executable(shardwise_command main.cpp)
shardwise_compile_options(shardwise_command)
set_target_properties(shardwise_command PROPERTIES OUTPUT_NAME shardwise EXPORT_NAME command)
target_link_libraries(shardwise_command PRIVATE shardwise_subcommands)

if(SHARDWISE_INSTALL AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(manual)
endif()
