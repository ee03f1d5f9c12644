"""The names of `numpy.lib` that xarray asks for."""

from . import stride_tricks

__all__ = ["stride_tricks"]
