"""Arrays in shards of unlike sizes, and their values."""

import numpy as np

import shardwise as sw


def uneven(values, axis=0):
    """At three ranks, the second shard is empty and the last has most of the axis."""
    x, comm = sw.asarray(values), sw.world()
    if axis is None or x.ndim == 0:
        return sw.copy(x)
    axis %= x.ndim
    counts = [0] * comm.size
    counts[0] = x.shape[axis] // 3
    counts[-1] += x.shape[axis] - counts[0]
    return sw.redistribute(x, sw.Split(comm, axis, sw.Partition.from_counts(counts)))


def assert_equal(x, expected):
    assert isinstance(x, sw.Array)
    np.testing.assert_array_equal(np.asarray(x), np.asarray(expected), strict=True)


def assert_close(x, expected, tolerance=1e-12):
    assert isinstance(x, sw.Array)
    expected = np.asarray(expected)
    np.testing.assert_allclose(np.asarray(x), expected, tolerance, tolerance, strict=True)
