"""Named parts of a program, for SHARDWISE_PROFILE and for NVIDIA's profilers."""

import contextlib
import threading

from . import _core
from ._runtime import world


class ProfileRegion(contextlib.ContextDecorator, threading.local):
    """Local. A `with` block, or a decorated function, that has a row of this name in the profile.

    Deferred work counts where it runs, so call `evaluate` before the region ends.
    """

    __module__ = "shardwise"

    def __init__(self, name: str) -> None:
        self._name = name
        self._open: list[_core.ProfileRegion] = []

    def __enter__(self) -> None:
        world()
        self._open.append(_core.ProfileRegion(self._name))

    def __exit__(self, *exception: object) -> None:
        self._open.pop().end()
