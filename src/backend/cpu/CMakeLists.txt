include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" SHARDWISE_ON_X86)
if(SHARDWISE_ON_X86)
  set(architecture x86)
else()
  set(architecture portable)
endif()

shardwise_add_layer(cpu
  control_groups.cpp cpu.cpp cursor.cpp evaluator.cpp elementwise.cpp headroom.cpp loop_nest.cpp memory.cpp
  pages.cpp segments.cpp threads.cpp worker.cpp fused/schedule.cpp fused/stages.cpp reduce/unrolling.cpp
  reduce/reduction.cpp reduce/scheme.cpp  ${architecture}/instruction_sets.cpp)

# The gathers and fills of cursor.cpp need the vectoriser too.
target_compile_options(shardwise_cpu PRIVATE $<${SHARDWISE_OPTIMISED}:-O3>)

option(SHARDWISE_XBYAK "Compile fused CPU loops at run time with Xbyak, if that is there" ON)
if(SHARDWISE_XBYAK AND SHARDWISE_ON_X86)
  find_path(SHARDWISE_XBYAK_INCLUDE_DIR xbyak/xbyak.h)
endif()
# On x86-64 only the tests use it, for its simulator.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(SHARDWISE_VIXL QUIET IMPORTED_TARGET GLOBAL vixl)
endif()
check_cxx_symbol_exists(__aarch64__ "" SHARDWISE_ON_ARM)
if(SHARDWISE_XBYAK AND SHARDWISE_XBYAK_INCLUDE_DIR)
  shardwise_add_layer(cpu_fused fused/x86.cpp)
  target_include_directories(shardwise_cpu_fused SYSTEM PRIVATE ${SHARDWISE_XBYAK_INCLUDE_DIR})
elseif(SHARDWISE_ON_ARM AND SHARDWISE_VIXL_FOUND)
  shardwise_add_layer(cpu_fused fused/arm.cpp fused/neon.cpp)
  target_link_libraries(shardwise_cpu_fused PUBLIC PkgConfig::SHARDWISE_VIXL)
else()
  if(SHARDWISE_ON_X86)
    message(STATUS "Shardwise: no Xbyak (Debian and Ubuntu: libxbyak-dev), so chains are slower")
  elseif(SHARDWISE_ON_ARM)
    message(STATUS "Shardwise: no VIXL (Debian and Ubuntu: libvixl-dev), so chains are slower")
  endif()
  shardwise_add_layer(cpu_fused fused/none.cpp)
endif()

shardwise_add_layer(cpu_scalar scalar_loops.cpp)
target_compile_options(shardwise_cpu_scalar PRIVATE -fno-math-errno -fno-trapping-math)

# The two halves of the loops take long to compile, and do so side by side.
set_source_files_properties(reduce/table.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The loops, compiled for one instruction set whose vectors have that many bytes.
function(shardwise_add_loops isa bytes)
  shardwise_add_layer(cpu_${isa} loops.cpp reduce/table.cpp)
  set(target shardwise_cpu_${isa})
  target_include_directories(${target} PRIVATE ${architecture})
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>
    -fno-math-errno -fno-trapping-math -falign-loops=32 -Wno-psabi ${ARGN})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    set(independent "GCC ivdep")
  else()
    set(independent "clang loop vectorize(assume_safety)")
    target_compile_options(${target} PRIVATE -Wno-pass-failed)
  endif()
  # SHARDWISE_INDEPENDENT tells the compiler that no iteration of a loop depends on another.
  target_compile_definitions(${target} PRIVATE SHARDWISE_ISA=${isa} SHARDWISE_VECTOR_BYTES=${bytes}
    "SHARDWISE_INDEPENDENT=_Pragma(\"${independent}\")")
endfunction()

shardwise_add_loops(baseline 16)
if(architecture STREQUAL "x86")
  set(avx2 -mavx2 -mfma -mf16c -mtune=haswell)
  shardwise_add_loops(avx2 32 ${avx2})
  shardwise_add_loops(avx512 64 ${avx2} -mavx512dq -mavx512bw -mavx512vl)
  target_link_libraries(shardwise_cpu PUBLIC ${CMAKE_DL_LIBS})
endif()
