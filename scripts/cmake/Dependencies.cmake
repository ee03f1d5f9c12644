# Finds what the library needs, and names the package when something is missing.

function(shardwise_missing what package)
  message(FATAL_ERROR
    "Shardwise needs ${what}. On Debian and Ubuntu install ${package}; on a cluster load its "
    "module. scripts/quickstart installs everything that is missing.")
endfunction()

# A compiler with a sysroot of its own, such as conda's, cannot use the system's headers.
if(NOT "/usr/include" IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
  list(APPEND CMAKE_SYSTEM_IGNORE_PATH /usr/include)
endif()

find_package(Threads REQUIRED)

# FindMPI caches this choice, so inside another project it is not ours to make.
if(PROJECT_IS_TOP_LEVEL)
  set(MPI_CXX_SKIP_MPICXX ON)
endif()
find_package(MPI 3.0 COMPONENTS C CXX)
if(NOT MPI_CXX_FOUND)
  shardwise_missing("MPI 3 or later" "libopenmpi-dev and openmpi-bin")
endif()

set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 COMPONENTS C)
if(NOT HDF5_FOUND)
  shardwise_missing("a parallel HDF5" libhdf5-openmpi-dev)
elseif(HDF5_VERSION AND HDF5_VERSION VERSION_LESS 1.10.5)
  shardwise_missing("HDF5 1.10.5 or later, but found ${HDF5_VERSION}" libhdf5-openmpi-dev)
elseif(NOT HDF5_IS_PARALLEL)
  set(serial_hdf5 "${HDF5_INCLUDE_DIRS}")
  # Forget it, so that the next run finds the parallel one without a fresh build folder.
  get_cmake_property(cached CACHE_VARIABLES)
  list(FILTER cached INCLUDE REGEX "^HDF5_(C_|DIR$|DIFF_|IS_PARALLEL|hdf5_)")
  foreach(variable IN LISTS cached)
    unset(${variable} CACHE)
  endforeach()
  shardwise_missing("a parallel HDF5, but found only a serial one (${serial_hdf5})"
                    libhdf5-openmpi-dev)
endif()

find_package(fmt 9 QUIET)
if(NOT fmt_FOUND)
  shardwise_missing("fmt 9 or later" libfmt-dev)
endif()

find_package(nlohmann_json 3.9 QUIET)
if(NOT nlohmann_json_FOUND)
  shardwise_missing("nlohmann-json 3.9 or later" nlohmann-json3-dev)
endif()

string(TOUPPER "${SHARDWISE_CUDA}" cuda_choice)
if(NOT cuda_choice MATCHES "^(AUTO|ON|OFF)$")
  message(FATAL_ERROR "SHARDWISE_CUDA is '${SHARDWISE_CUDA}'; it must be AUTO, ON or OFF.")
endif()
set(SHARDWISE_WITH_CUDA OFF)
if(NOT cuda_choice STREQUAL "OFF")
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_FOUND)
    set(SHARDWISE_WITH_CUDA ON)
  elseif(cuda_choice STREQUAL "ON")
    message(FATAL_ERROR
      "SHARDWISE_CUDA is ON, but no CUDA Toolkit 12 or 13 was found. Put its nvcc on PATH or set "
      "CUDAToolkit_ROOT; -DSHARDWISE_CUDA=OFF builds for the CPU alone.")
  endif()
endif()
if(SHARDWISE_WITH_CUDA)
  message(STATUS "Shardwise: CPU and GPU (CUDA ${CUDAToolkit_VERSION})")
else()
  message(STATUS "Shardwise: CPU only (SHARDWISE_CUDA is ${cuda_choice})")
endif()
