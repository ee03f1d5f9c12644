"""A recipe for Spack 1.0 or later. It has not been run under Spack.

spack repo add scripts/spack/spack_repo/shardwise && spack install shardwise
"""

from pathlib import Path

from spack.package import depends_on, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Shardwise(CMakePackage):  # type: ignore[misc]
    """NumPy-style arrays split over MPI ranks and GPUs, with parallel HDF5."""

    # The checkout that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()
    version("main", branch="main")

    variant("cuda", default=False, description="Build the GPU back end")
    variant("fortran", default=True, description="Build the Fortran module")
    variant("fft", default=True, description="Build the CPU's FFTs, with FFTW")
    variant("scalapack", default=True, description="Factorise large matrices over all ranks")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("cmake@3.21:", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("nlohmann-json@3.9:", type="build")
    depends_on("mpi@3:")
    depends_on("hdf5@1.10.5: +mpi")
    depends_on("libpng@1.6:")
    depends_on("zlib-api")
    depends_on("c-blosc")
    depends_on("libdeflate")
    depends_on("liblzf")
    depends_on("libzip")
    depends_on("lz4")
    depends_on("parallel-netcdf")
    depends_on("zstd")
    depends_on("xxhash@0.8:", type="build")
    depends_on("fmt@9: +pic")
    depends_on("blas")
    depends_on("lapack")
    depends_on("scalapack", when="+scalapack")
    depends_on("highway")
    depends_on("xbyak@6:", type="build", when="target=x86_64:")
    depends_on("fftw ~mpi precision=float,double", when="+fft")
    depends_on("cuda@12:", when="+cuda")
    depends_on("nccl", type="run", when="+cuda")

    def cmake_args(self) -> list[str]:
        return [
            self.define("SHARDWISE_BUILD_TESTS", False),
            self.define_from_variant("SHARDWISE_CUDA", "cuda"),
            self.define_from_variant("SHARDWISE_FFTW", "fft"),
            self.define_from_variant("SHARDWISE_FORTRAN", "fortran"),
        ]
