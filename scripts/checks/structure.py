"""Checks who includes what, and that only the CUDA back end has conditional code.

Usage: structure.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder of src/ may include those before it.
LAYERS = (
    *("core", "program", "backend", "graph", "comm", "array", "collective", "stream", "ops"),
    *("kernel", "transform", "io", "diagnose", "bindings"),
)
SOURCE_SUFFIXES = {".c", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".inc"}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
CONDITIONAL = re.compile(r"\s*#\s*(if|ifdef|ifndef)\b")
C_LINKAGE = "#ifdef __cplusplus"
# NVRTC compiles this header's text too, so it holds the GPU's own forms of a few functions.
SHARED_WITH_NVRTC = Path("src/program/scalar/casts.hpp")
CUDA_HEADER = re.compile(r"(cuda|cublas|cufft|cusolver|nvrtc|nccl)\w*\.h")
HDF5_HEADER = re.compile(r"(hdf5|H5)\w*\.h")


# The first layer that may include a public header. Those that are not named belong to ops.
PUBLIC_HEADERS = {
    "core": "device dtype dtype_info error export partition scalar selection settings shape",
    "comm": "communicator grid profile runtime",
    "array": "array",
    "stream": "streaming",
    "kernel": "kernel",
    "transform": "flatten jit transform tree variable",
    "io": "file xdmf",
    "diagnose": "diagnose",
    "bindings": "binding fortran_support shardwise",
}
PUBLIC_LAYER = {name: layer for layer, names in PUBLIC_HEADERS.items() for name in names.split()}
# Operations say what they need, and the collective layer and the back ends see to it.
MOVES_DATA = re.compile(r"collective/(boxes|exchange)\.hpp|comm/(transfers\.hpp|gpu/.*)")
ASKS_PLATFORM = re.compile(r"\.platform\(\)|[=!]= Device::cpu\(\)")


def layer_of(header: str) -> str:
    folder, _, name = header.partition("/")
    if folder == "shardwise":
        return PUBLIC_LAYER.get(Path(name).stem, "ops")
    return folder if name and folder in LAYERS else LAYERS[0]


def library_fault(parts: tuple[str, ...], header: str) -> str | None:
    layer, used = parts[1], layer_of(header)
    if layer not in LAYERS:
        return f"src/{layer} is not one of the layers"
    if LAYERS.index(used) > LAYERS.index(layer):
        return f"{layer} may not include {used}, a later layer"
    if layer == "ops" and MOVES_DATA.fullmatch(header):
        return "operations move data through collective/reshard.hpp and collective/line.hpp"
    if header == "mpi.h" and LAYERS.index(layer) < LAYERS.index("comm"):
        return f"{layer} may not communicate"
    if CUDA_HEADER.fullmatch(header) and parts[1:3] != ("backend", "cuda"):
        return "only backend/cuda may include CUDA's headers"
    if HDF5_HEADER.fullmatch(header) and layer != "io":
        return "only io may include HDF5's headers"
    return None


def include_fault(parts: tuple[str, ...], header: str) -> str | None:
    if ".." in header:
        return "write includes from the top of src/ or of the application"
    if header == "fmt/core.h":
        return "in fmt 12 it lacks fmt::format; include fmt/format.h"
    if parts[0] == "src":
        return library_fault(parts, header)
    if parts[0] == "apps":
        private = "/" in header and header.split("/")[0] in LAYERS
        return "applications use the public headers only" if private else None
    # The standard library's headers have no folder, and only C's have a suffix.
    if header.startswith("shardwise/") or re.fullmatch(r"[a-z_]+|(mpi|stddef|stdint)\.h", header):
        return None
    return "public headers include only mpi.h and the standard library"


def faults(root: Path) -> Iterator[str]:
    paths = [path for top in ("include", "src", "apps") for path in (root / top).rglob("*")]
    for path in sorted(path for path in paths if path.suffix in SOURCE_SUFFIXES):
        name = path.relative_to(root)
        may_branch = name.parts[:3] == ("src", "backend", "cuda") or name == SHARED_WITH_NVRTC
        for number, line in enumerate(path.read_text().splitlines(), 1):
            c_header = name.parts[0] == "include" and name.suffix == ".h"
            asks_compiler = (c_header and line == C_LINKAGE) or line.startswith("#if __has_builtin")
            if CONDITIONAL.match(line) and not may_branch and not asks_compiler:
                yield f"{name}:{number}: only backend/cuda may use #if; choose files in CMake"
            if name.parts[:2] == ("src", "ops") and ASKS_PLATFORM.search(line):
                yield f"{name}:{number}: an operation asks its device's Traits, not its platform"
            if (match := INCLUDE.match(line)) and (fault := include_fault(name.parts, match[2])):
                yield f"{name}:{number}: {match[2]}: {fault}"


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2]))
    sys.exit("\n".join(found) or 0)
