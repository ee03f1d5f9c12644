"""`sliding_window_view`, in the place where NumPy has it."""

from .._manipulation import sliding_window_view

__all__ = ["sliding_window_view"]
