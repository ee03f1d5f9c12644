"""The host and the GPUs. All of it is Local."""

from __future__ import annotations

import threading
from typing import TypeAlias, overload

from . import _core
from ._arguments import choice
from ._runtime import world

_PLATFORMS = ("cpu", "gpu")


class Device:
    """The host, or one of the GPUs that this process can see.

    The name is "cpu", "gpu" or "cuda" for this rank's own, or "gpu:N" or "cuda:N". Wherever a
    device is asked for, its name will do.
    """

    __module__ = "shardwise"
    __slots__ = ("_native",)

    def __init__(self, name: DeviceLike | _core.Device) -> None:
        self._native = name if isinstance(name, _core.Device) else native_device(name)

    @staticmethod
    def cpu() -> Device:
        """The host."""
        return Device("cpu")

    @staticmethod
    def gpu(id: int | None = None) -> Device:
        """This rank's GPU, or that of a CUDA ordinal. A DeviceError says why there is none."""
        return Device("gpu" if id is None else f"gpu:{id}")

    @property
    def id(self) -> int:
        """The CUDA ordinal, or 0 for the host."""
        return self._native.id()

    @property
    def platform(self) -> str:
        """Either "cpu" or "gpu"."""
        return _PLATFORMS[self._native.platform()]

    @property
    def kind(self) -> str:
        """The model's name."""
        return self._native.kind()

    @property
    def uuid(self) -> str:
        """Empty for the host."""
        return self._native.uuid()

    @property
    def pci_address(self) -> str:
        """Empty for the host."""
        return self._native.pci_address()

    @property
    def memory(self) -> int:
        """All its memory, in bytes."""
        return self._native.memory()

    @property
    def stream(self) -> int:
        """The address of the CUDA stream on which Shardwise queues its work."""
        return self._native.stream()

    def synchronize(self) -> None:
        """Waits for the work queued so far. Deferred work is not queued until `evaluate`."""
        self._native.synchronize()

    def release_unused_memory(self) -> None:
        """Gives the memory that Shardwise keeps for reuse back to the system."""
        self._native.release_unused_memory()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and (self.platform, self.id) == (other.platform, other.id)

    def __hash__(self) -> int:
        return hash((self.platform, self.id))

    def __reduce__(self) -> tuple[type[Device], tuple[str]]:
        return Device, (str(self),)

    def __str__(self) -> str:
        return self._native.name()

    def __repr__(self) -> str:
        return f"Device({str(self)!r})"


DeviceLike: TypeAlias = Device | str


def native_device(device: DeviceLike | None) -> _core.Device:
    """None stands for the default device."""
    if isinstance(device, Device):
        return device._native
    world()
    return _core.default_device() if device is None else _core.parse_device(str(device))


def devices(platform: str | None = None) -> list[Device]:
    """Those of "cpu" or "gpu", or of the default back end, as in JAX."""
    world()
    number = None if platform is None else choice("devices: the platform", platform, _PLATFORMS)
    return [Device(native) for native in _core.devices(number)]


def device_count() -> int:
    """How many devices of the default back end this process sees."""
    return len(devices())


def default_backend() -> str:
    """The platform that was chosen at the start: "cpu" or "gpu"."""
    world()
    return _PLATFORMS[_core.default_backend()]


class _DefaultDevice(threading.local):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._scopes: list[_core.DefaultDevice] = []

    def __enter__(self) -> Device:
        self._scopes.append(_core.DefaultDevice(self._device._native))
        return self._device

    def __exit__(self, *exception: object) -> None:
        self._scopes.pop().end()


@overload
def default_device() -> Device: ...
@overload
def default_device(device: DeviceLike) -> _DefaultDevice: ...
def default_device(device: DeviceLike | None = None) -> Device | _DefaultDevice:
    """Where this thread's new arrays go. `with default_device("cpu"):` changes it for a block."""
    return Device(native_device(None)) if device is None else _DefaultDevice(Device(device))
