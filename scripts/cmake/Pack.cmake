# `cpack` in the build folder makes a tarball, and on Debian and Ubuntu a .deb too.

set(CPACK_GENERATOR TGZ)
find_program(SHARDWISE_DPKG_SHLIBDEPS dpkg-shlibdeps)
find_program(SHARDWISE_FILE_COMMAND file)
mark_as_advanced(SHARDWISE_DPKG_SHLIBDEPS SHARDWISE_FILE_COMMAND)
file(REAL_PATH "${MPI_C_HEADER_DIR}/mpi.h" mpi_header)
# A .deb can depend only on what dpkg installed.
if(SHARDWISE_DPKG_SHLIBDEPS AND SHARDWISE_FILE_COMMAND AND mpi_header MATCHES "^/usr/(lib|include)/")
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_PACKAGE_VENDOR "The Shardwise project")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR} CACHE STRING "Who maintains the package")
set(CPACK_PACKAGE_DESCRIPTION
  "NumPy-style arrays split over MPI ranks and GPUs, with parallel HDF5.
This package has the library, its headers and the shardwise command.")
set(CPACK_PACKAGE_FILE_NAME shardwise-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/(build|\\.venv|gpu-bundle)"
    "/__pycache__/" "/\\.[a-z]+_cache/")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# dpkg-shlibdeps finds what is linked. The headers also need mpi.h, and users a launcher.
if(mpi_header MATCHES mpich)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libmpich-dev, mpich")
else()
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenmpi-dev, openmpi-bin")
endif()
# The BLAS is opened on first use.
string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libopenblas0 | libblis4 | libmkl-rt")

include(CPack)
