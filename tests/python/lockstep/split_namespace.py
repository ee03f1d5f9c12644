"""Shardwise as a namespace whose new arrays are split unevenly, for the standard's own tests.

ARRAY_API_TESTS_MODULE=split_namespace; scripts/test-array-api runs them.
"""

import functools

from splitting import uneven

import shardwise
from shardwise import *  # noqa: F403
from shardwise import __array_api_version__, __array_namespace_info__  # noqa: F401


def _splitting(make):
    @functools.wraps(make)
    def split(*arguments, **options):
        x = make(*arguments, **options)
        is_given = arguments and x is arguments[0]
        return x if is_given or x.ndim == 0 else uneven(x, sum(x.shape) % x.ndim)

    return split


# Hypothesis makes its arrays by `asarray` or `full`, and then `reshape`.
for _name in ("arange", "asarray", "empty", "eye", "full", "linspace", "ones", "reshape", "zeros"):
    globals()[_name] = _splitting(getattr(shardwise, _name))
