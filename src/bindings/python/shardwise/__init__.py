"""NumPy-style arrays that are split over MPI ranks and GPUs.

The module is a namespace of the array API standard, with NumPy's names beside the standard's. It
starts on first use, which all ranks must reach; call `init` before that to choose the ranks or the
device.

    x = sw.load("in.h5", "x")
    sw.save("out.h5", "z", (x - x.mean(axis=0)) / x.std(axis=0))

A call on unsplit arrays is Local: any rank may make it alone. All ranks make a call on a split
array. It is Matched if it sends nothing, and otherwise Collective. Calls that may communicate take
turns between threads.

`split=` takes an axis, a `Communicator` for its axis 0, or a `Split`. `device=` takes "cpu", "gpu"
or a `Device`.
"""

# ruff: noqa: F403

from math import e as e, inf as inf, nan as nan, pi as pi
from typing import Any

from . import (
    _core,
    _dtypes,
    _failures,
    _mpi4py,
    fft as fft,
    lib as lib,
    linalg as linalg,
    random as random,
)
from ._array import Array as Array
from ._communicator import *
from ._core import Partition as Partition
from ._creation import *
from ._datasets import *
from ._devices import (
    Device as Device,
    default_backend as default_backend,
    default_device as default_device,
    device_count as device_count,
    devices as devices,
)
from ._dtype_info import *
from ._elementwise import *
from ._entries import EntryInfo as EntryInfo, Packing as Packing
from ._errors import *
from ._files import *
from ._grid import (
    Grid as Grid,
    HaloExchange as HaloExchange,
    HaloOptions as HaloOptions,
    Split as Split,
    redistribute as redistribute,
)
from ._indexed import *
from ._jit import jit as jit
from ._kernels import *
from ._manipulation import *
from ._numerics import *
from ._order import *
from ._products import *
from ._profile import ProfileRegion as ProfileRegion
from ._reductions import *
from ._runtime import init as init, world as world
from ._streaming import *
from ._transforms import *
from ._trees import tree_leaves as tree_leaves, tree_map as tree_map

__version__ = _core.version
__array_api_version__ = "2025.12"
newaxis = None

_mpi4py.refuse_another_mpi()
_failures.install_exception_hook()


def __getattr__(name: str) -> Any:
    # Its package takes longer to import than this one.
    if name == "bfloat16":
        return _dtypes.dtype_of(_dtypes.BFLOAT16)
    raise AttributeError(f"module 'shardwise' has no attribute {name!r}")
