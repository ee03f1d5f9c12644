# shellcheck shell=bash
# Sourced by the scripts in the folder above: finds what is missing, installs it, and builds.
#
# BUILD_DIR names the build folder (default: build), and PYTHON the interpreter for tests.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(realpath -m "${BUILD_DIR:-$root/build}")
missing=()
optional=() # Installed too where that can be done. The build goes on without them.

say() { printf '\n== %s\n' "$*"; }

fail() {
  printf '%s: %s\n' "$(basename "$0")" "$*" >&2
  exit 2
}

have() { command -v "$1" >/dev/null; }

# need PROGRAM PACKAGE
need() { have "$1" || missing+=("$2"); }

# have_header HEADER: where the compiler looks, or under a prefix that a module has set.
have_header() {
  local folders folder
  IFS=: read -ra folders <<<"${CMAKE_PREFIX_PATH:-}:${CPATH:-}:${CPLUS_INCLUDE_PATH:-}:${CONDA_PREFIX:-}:/usr/local:/usr"
  for folder in "${folders[@]}"; do
    if [[ -n $folder && (-f $folder/include/$1 || -f $folder/$1) ]]; then return 0; fi
  done
  return 1
}

have_parallel_hdf5() {
  have h5pcc || have h5pcc.openmpi || have h5pcc.mpich ||
    grep -qs 'define H5_HAVE_PARALLEL 1' "${HDF5_ROOT:-${HDF5_DIR:-/usr}}/include/H5pubconf.h"
}

# The reference BLAS does not count: it is far too slow.
have_blas() {
  [[ -n ${MKLROOT:-}${CRAY_LIBSCI_PREFIX_DIR:-}${CRAY_PE_LIBSCI_PREFIX_DIR:-}${OPENBLAS_ROOT:-} ]] && return 0
  local folders folder name
  IFS=: read -ra folders <<<"${CMAKE_PREFIX_PATH:-}:${CONDA_PREFIX:-}:/usr/local:/usr"
  for folder in "${folders[@]}"; do
    for name in openblas mkl_rt flexiblas blis blis-mt; do
      if compgen -G "$folder/lib*/lib$name.so" >/dev/null ||
        compgen -G "$folder/lib/*-linux-*/lib$name.so" >/dev/null; then return 0; fi
    done
  done
  return 1
}

need_build_tools() {
  need "${CXX:-c++}" g++
  need cmake cmake
  have ninja || have make || missing+=(ninja-build)
  need mpicc libopenmpi-dev
  have mpiexec || have srun || missing+=(openmpi-bin)
  if ! have_parallel_hdf5; then
    # The system's HDF5 is built for the system's MPI, and would crash under another.
    if have mpicc && [[ $(realpath "$(command -v mpicc)") != /usr/bin/* ]]; then
      fail "$(command -v mpicc) has no parallel HDF5 beside it; load that module, or set HDF5_ROOT"
    elif have mpicc && [[ $(realpath "$(command -v mpicc)") == *mpich* ]]; then
      missing+=(libhdf5-mpich-dev)
    else
      missing+=(libhdf5-openmpi-dev)
    fi
  fi
  have_blas || missing+=(libopenblas-dev)
  have_header fftw3.h || missing+=(libfftw3-dev)
  have_header zlib.h || missing+=(zlib1g-dev)
  have_header xxhash.h || missing+=(libxxhash-dev)
  have_header fmt/core.h || missing+=(libfmt-dev)
  have_header hwy/contrib/sort/vqsort.h || missing+=(libhwy-dev)
  [[ $(uname -m) != x86_64 ]] || have_header xbyak/xbyak.h || optional+=(libxbyak-dev)
  if [[ $(uname -m) == aarch64 ]]; then
    have_header vixl/globals-vixl.h || optional+=(libvixl-dev pkg-config)
  fi
  have_header CLI/CLI.hpp || missing+=(libcli11-dev)
  have_header png.h || missing+=(libpng-dev)
  have_header nlohmann/json.hpp || missing+=(nlohmann-json3-dev)

  have_header blosc.h || optional+=(libblosc-dev)
  have_header libdeflate.h || optional+=(libdeflate-dev)
  have_header lz4.h || optional+=(liblz4-dev)
  have_header lzf.h || have_header liblzf/lzf.h || optional+=(liblzf-dev)
  have_header zip.h || optional+=(libzip-dev)
  have_header zstd.h || optional+=(libzstd-dev)
  # Debian's PnetCDF and ScaLAPACK are for Debian's Open MPI.
  if ! have mpicc || [[ $(realpath "$(command -v mpicc)") == /usr/bin/opal_wrapper ]]; then
    have_header pnetcdf.h || optional+=(libpnetcdf-dev)
    compgen -G '/usr/lib/*/libscalapack-openmpi.so' >/dev/null || optional+=(libscalapack-openmpi-dev)
  fi
}

need_test_tools() {
  have_header catch2/catch.hpp || have_header catch2/catch_all.hpp || missing+=(catch2)
  need "${FC:-gfortran}" gfortran
  need make make
  need h5dump hdf5-tools
  need ncdump netcdf-bin
  need ip iproute2
  need strace strace
  need xz xz-utils
  have_python || missing+=(python3-venv python3-dev)
}

have_python() {
  "${PYTHON:-python3}" -c 'import ensurepip, os, sysconfig
os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null
}

# The NFS tests boot a virtual machine from Debian's packages, and are skipped without it.
prepare_nfs_sandbox() {
  [[ $(uname -m) == x86_64 && ! -e $build/nfs-sandbox/ready ]] || return 0
  # Naming them all refreshes the list of packages too, which the download needs.
  missing+=(qemu-system-x86 cpio kmod e2fsprogs iproute2)
  install_missing
  say "Unpacking a kernel and the NFS programs into $build/nfs-sandbox"
  "$root/tests/io/nfs/nfs-sandbox" "$build/nfs-sandbox"
}

# The only step that runs as root.
install_missing() {
  ((${#missing[@]} + ${#optional[@]} > 0)) || return 0
  local as_root=()
  if ((EUID != 0)); then as_root=(sudo); fi
  if ! have apt-get || { ((EUID != 0)) && ! have sudo; }; then
    ((${#missing[@]} > 0)) || return 0
    fail "install these, or load their modules (the names are Debian's): ${missing[*]}"
  fi
  local install=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive
    apt-get install -qq -y --no-install-recommends)
  say "Installing with apt-get: ${missing[*]} ${optional[*]}"
  "${as_root[@]}" apt-get update -qq || ((${#missing[@]} == 0))
  if ((${#missing[@]} > 0)); then "${install[@]}" "${missing[@]}"; fi
  if ((${#optional[@]} > 0)); then
    "${install[@]}" "${optional[@]}" || say "Going on without: ${optional[*]}"
  fi
  missing=()
  optional=()
}

# use_python REQUIREMENTS...: sets `python` to an interpreter that has what those files list.
# Unless the caller's already has it all, that is one in .venv.
use_python() {
  local lists=() file
  for file in "$@"; do lists+=(-r "$file"); done
  for python in "${PYTHON:-python3}" "$root/.venv/bin/python"; do
    if "$python" "$root/scripts/checks/installed.py" "$@" 2>/dev/null; then
      python=$(command -v "$python")
      return 0
    fi
  done
  say "Installing with pip, into $root/.venv: $(grep -hv '^#' "$@" | tr '\n' ' ')"
  [[ -x $root/.venv/bin/pip ]] || "${PYTHON:-python3}" -m venv "$root/.venv" || return
  "$python" -m pip install -q --disable-pip-version-check "${lists[@]}"
}

# configure CMAKE_ARGUMENT...: a new build folder gets unity files, which compile several times
# faster from nothing.
configure() {
  local first=()
  if [[ ! -f $build/CMakeCache.txt ]]; then
    first=(-DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0)
    if have ninja; then first+=(-G Ninja); fi
  fi
  cmake -S "$root" -B "$build" "${first[@]}" "$@"
}

# compile TARGET...
compile() {
  local cores
  cores=$(nproc)
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$((cores < 8 ? cores : 8))}" \
    --target "$@"
}

# Sets `launcher`. Open MPI otherwise refuses root, and more ranks than there are cores.
allow_small_jobs() {
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  # shellcheck disable=SC2034 # The caller uses it.
  launcher=$(sed -n 's/^MPIEXEC_EXECUTABLE:FILEPATH=//p' "$build/CMakeCache.txt")
}

# The same for tests, whose ranks share cores and talk on loopback alone.
allow_test_jobs() {
  allow_small_jobs
  export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
  export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
}
