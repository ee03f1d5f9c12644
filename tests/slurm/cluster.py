"""Submitting jobs to the Slurm that slurm-sandbox has started, and following them."""

import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SHARDWISE_TEST_BIN", ROOT / "build/bin"))


def wait_until(condition, what):
    deadline = time.monotonic() + 150
    while not condition():
        assert time.monotonic() < deadline, what()
        time.sleep(0.15)


@dataclass
class Cluster:
    folder: Path

    def call(self, *words, **variables):
        """Nothing of the caller's own Slurm or MPI settings reaches the command."""
        environment = {
            "PATH": f"{BIN}:/usr/bin:/bin",
            "HOME": str(self.folder),
            "SHARDWISE_DEVICE": "cpu",
            "SHARDWISE_THREADS": "1",
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,vader,tcp",
        }
        environment |= {key: value for key, value in os.environ.items() if "SAN_OPTIONS" in key}
        done = subprocess.run(
            ["bash", "-c", '. "$0" && exec "$@"', self.folder / "env", *map(str, words)],
            env=environment | variables,
            capture_output=True,
            text=True,
            timeout=150,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def submit(self, script, *words, options=(), before=(), **variables):
        path = ROOT / "slurm" / f"{script}.sbatch"
        number = self.call(*before, "sbatch", "--parsable", *options, path, *words, **variables)
        return Job(self, number.strip())


@dataclass
class Job:
    cluster: Cluster
    number: str

    def field(self, name):
        shown = self.cluster.call("scontrol", "show", "job", self.number)
        return re.search(rf"\b{name}=(\S+)", shown)[1]

    def log(self, suffix):
        path = Path(f"{self.number}.{suffix}")
        return path.read_text() if path.exists() else ""

    def step_sockets(self):
        """Slurm's own, and those of its PMIx server, which may outlast them by three seconds."""
        names = (f"node*_{self.number}.*", f"stepd.slurm.pmix.{self.number}.*")
        return [path for name in names for path in self.cluster.folder.glob(f"run/*/{name}")]

    def story(self):
        return f"{self.field('JobState')}\n{self.log('out')}{self.log('err')}"

    def wait_for(self, *states):
        wait_until(lambda: self.field("JobState") in states, self.story)

    def status(self):
        self.wait_for("COMPLETED", "FAILED", "CANCELLED")
        code, signal = map(int, self.field("ExitCode").split(":"))
        assert signal == 0, self.story()
        return code

    def output(self):
        """Of a job that must succeed."""
        assert self.status() == 0, self.story()
        return self.log("out")
