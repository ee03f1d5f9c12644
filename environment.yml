# Everything that building and testing Shardwise needs, without root:
#
#   conda env create -f environment.yml && conda activate shardwise && scripts/quickstart
#
# For MPICH, write mpich in place of openmpi, each time. On a cluster, its own MPI is the better choice.
# On x86-64, add xbyak for faster chains of operations; there is no such package for ARM.
name: shardwise
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - fortran-compiler
  - cmake>=3.21
  - ninja
  - pkg-config
  - openmpi
  - hdf5=*=mpi_openmpi_*
  - zlib
  - blosc
  - libdeflate
  - liblzf
  - libpnetcdf=*=mpi_openmpi_*
  - libzip
  - lz4-c
  - zstd
  - xxhash>=0.8
  - fmt>=9
  - cli11
  - libpng
  - nlohmann_json
  - openblas
  - fftw
  - libhwy
  - catch2
  - python
