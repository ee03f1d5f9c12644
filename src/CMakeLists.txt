add_library(shardwise_private_headers INTERFACE)
target_include_directories(shardwise_private_headers INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(shardwise_private_headers INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(shardwise_private_headers INTERFACE
  MPI::MPI_CXX fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

# Each layer includes only those before it.
foreach(layer core program backend graph comm array collective stream ops kernel transform io
        diagnose bindings)
  add_subdirectory(${layer})
endforeach()
get_property(layers GLOBAL PROPERTY SHARDWISE_LAYERS)

add_library(shardwise SHARED)
add_library(shardwise::shardwise ALIAS shardwise)
shardwise_compile_options(shardwise)
# The installed package adds MPI and C++20 itself, by the languages that its user has enabled.
target_link_libraries(shardwise PUBLIC $<BUILD_INTERFACE:MPI::MPI_CXX> PRIVATE ${layers})
target_include_directories(shardwise PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(shardwise PUBLIC $<BUILD_INTERFACE:cxx_std_20>)
# Its exit handler and its threads outlive any dlclose.
target_link_options(shardwise PRIVATE LINKER:-z,nodelete)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(shardwise PRIVATE LINKER:--version-script=${exports})
# Options may gain fields in a minor version, so programs are linked again for one.
set_target_properties(shardwise PROPERTIES LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The same objects with their hidden symbols within reach, for the tests.
add_library(shardwise_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(shardwise_internal PUBLIC shardwise_private_headers PRIVATE ${layers})
