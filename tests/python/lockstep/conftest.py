"""These tests run in lockstep: every rank runs them all, in one order and on the same examples."""

import contextlib
import os
import shutil
import tempfile

import hypothesis
import numpy as np
import pytest

import shardwise as sw

pytest.register_assert_rewrite("splitting")
hypothesis.settings.register_profile(
    "lockstep",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
    max_examples=int(os.environ.get("SHARDWISE_TEST_EXAMPLES", "15")),
    # Shrinking ends by the clock, which the ranks do not share.
    phases=["generate"] + ["shrink"] * (sw.world().size == 1),
)
hypothesis.settings.load_profile("lockstep")


@pytest.fixture(autouse=True)
def comm():
    with np.errstate(all="ignore"):
        yield sw.world()
    sw.world().barrier()  # It raises if the ranks' common values have differed.


@pytest.fixture
def folder(comm, monkeypatch):
    """The current folder, which is empty and the same on all ranks."""
    name = tempfile.mkdtemp().encode() if comm.rank == 0 else b""
    path = bytes(np.asarray(comm.bcast(np.frombuffer(name, np.uint8)))).decode()
    monkeypatch.chdir(path)
    yield path
    comm.barrier()
    if comm.rank == 0:
        shutil.rmtree(path)


@pytest.fixture
def on_root(comm, folder):
    """Runs a function on rank 0 while the others wait."""
    return lambda work: comm.collectively(lambda: work() if comm.rank == 0 else None)


@pytest.fixture
def no_gathering(monkeypatch):
    """Inside `with no_gathering():`, NumPy is refused all but the smallest split arrays."""

    @contextlib.contextmanager
    def limited(most=64):
        with monkeypatch.context() as patch:
            patch.setattr(sw._runtime.state, "gather_limit", most)
            yield

    return limited
