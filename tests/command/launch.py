"""Starting the command, and making and reading its files."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SHARDWISE_TEST_BIN", ROOT / "build/bin"))
LAUNCHER = os.environ.get("SHARDWISE_TEST_LAUNCHER", "mpiexec -n")


def command_line(*words, ranks=None, program="shardwise"):
    """With no `ranks`, there is no launcher."""
    launcher = [*shlex.split(LAUNCHER), str(ranks)] if ranks else []
    return [*launcher, str(BIN / program), *map(str, words)]


def run(*words, ranks=None, program="shardwise", status=0, stdin="", **environment):
    # Open MPI otherwise waits a second or two for the other ranks after one has failed.
    environment = os.environ | {"OMPI_MCA_odls_base_sigkill_timeout": "0"} | environment
    done = subprocess.run(
        command_line(*words, ranks=ranks, program=program),
        input=stdin,
        env=environment,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


@contextlib.contextmanager
def started(*words, ranks=None, ignoring=(), env=None, **streams):
    """A command that runs on, with the signals of a terminal's foreground job."""

    def set_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN if number in ignoring else signal.SIG_DFL)

    # As users have it: Open MPI follows SIGTERM with SIGKILL after a second.
    environment = os.environ | {"OMPI_MCA_odls_base_sigkill_timeout": "1"} | (env or {})
    command = command_line(*words, ranks=ranks)
    with subprocess.Popen(command, env=environment, preexec_fn=set_signals, **streams) as job:  # noqa: PLW1509
        try:
            yield job
        finally:
            job.terminate()


def wait_for(job, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert job.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.002)


def report(*words, **options):
    """The one JSON document that `--json` prints."""

    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(run(*words, "--json", **options).stdout, parse_constant=refuse)


# A child starts with the peak memory of its parent, so that must be a small process.
METER = """
import os, sys
child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:])
os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
counts = open(f"/proc/{child}/io").read()
_, status, usage = os.wait4(child, 0)
print(f"{counts}status: {status}\\npeak: {usage.ru_maxrss * 1024}")
"""


def cost(*words, **environment):
    """The peak memory of a run that must succeed, and what /proc says of its reads and writes."""
    command = [sys.executable, "-S", "-c", METER, *command_line(*words)]
    text = subprocess.check_output(command, env=os.environ | environment, text=True)
    counts = {key: int(value) for key, value in re.findall(r"^(\w+): (\d+)$", text, re.MULTILINE)}
    assert counts["status"] == 0, text
    return counts


def folder_contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(*words, **options):
    """The message of a run that must fail: once, with status 2, and with no file changed."""
    before = folder_contents()
    done = run(*words, status=2, **options)
    assert done.stdout == ""
    messages = [line for line in done.stderr.splitlines() if line.startswith("shardwise: ")]
    assert len(messages) == 1, done.stderr
    assert folder_contents() == before
    return done.stderr


def write(path, **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values


def write_external():
    """inner/external.h5, whose dataset x keeps its 0.0 and 1.0 outside that folder."""
    Path("inner").mkdir()
    with h5py.File("inner/external.h5", "w") as file:
        file.create_dataset("x", data=[0.0, 1.0], external=[(Path("x.raw").resolve(), 0, 16)])


def write_conventions():
    """packed.h5, whose x stands for 11 and a missing value, and a MATLAB file's 3 x 2 matrix x."""
    with h5py.File("packed.h5", "w") as file:
        x = file.create_dataset("x", data=[2, -1], dtype="i2", maxshape=[None])
        x.attrs.update(_FillValue=-1, scale_factor=0.5, add_offset=10.0)
    with h5py.File("matrix.mat", "w", userblock_size=512) as file:
        file["x"] = [[11.0, 21, 31], [12, 22, 32]]
        file["x"].attrs["MATLAB_class"] = "double"


def read(path, name):
    with h5py.File(path) as file:
        return file[name][()]
