"""Running jobs on the two clients in nfs-sandbox, and looking at what the server has got."""

import itertools
import os
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import playing
import pytest
from scenes import scenes

BUILD = Path(os.environ["SHARDWISE_TEST_BUILD"])
CACHE = BUILD / "nfs-sandbox"
# Scenes of so many rows are longer than a block of the mount, so both clients write a part.
SHARED_ROWS = 1000

# What the machine runs: each numbered request, when it appears in the shared folder.
# mpirun handles SIGPIPE only while its job runs, and on this slow machine it can meet a closed
# socket afterwards. It gives its ranks the default handling again.
SERVE = """
trap '' PIPE
mkfifo /tmp/never && exec 9<>/tmp/never
for ((n = 0; ; n++)); do
  until [[ -e request.$n ]]; do read -rt 0.1 -u 9; done
  [[ -s request.$n ]] || exit 0
  bash request.$n >output.$n 2>errors.$n </dev/null
  echo $? >status && mv status status.$n
done
"""


# The short suite runs the other tests on NFS 3 alone.
on_both_mounts = pytest.mark.parametrize("export", ["v3", "v42"], indirect=True)


def scenes_on_nfs(ranks, rows=SHARED_ROWS):
    return [scene for scene in scenes(ranks, rows) if scene.file_system == "real"]


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()
        (folder / "serve").write_text(SERVE)
        with (folder / "console").open("w") as console:
            self.process = subprocess.Popen(
                [Path(__file__).with_name("nfs-sandbox"), CACHE, "serve"],
                cwd=folder,
                env=os.environ | {"SHARE": str(BUILD), "NFS_SANDBOX_SECONDS": "7200"},
                stdout=console,
                stderr=console,
                start_new_session=True,
            )

    def stop(self):
        self._request("")
        try:
            self.process.wait(60)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGTERM)

    def _request(self, script):
        number = next(self.numbers)
        (self.folder / "request").write_text(script)
        (self.folder / "request").rename(self.folder / f"request.{number}")
        return number

    def run(self, script):
        number = self._request(script)
        status, output, errors = (
            self.folder / f"{name}.{number}" for name in ("status", "output", "errors")
        )
        deadline = time.monotonic() + 900
        while not status.exists():
            assert self.process.poll() is None, (self.folder / "console").read_text()
            assert time.monotonic() < deadline, script
            time.sleep(0.05)
        return subprocess.CompletedProcess(
            script, int(status.read_text()), output.read_text(), errors.read_text()
        )


class Export:
    """A new folder on the server, which the clients have at `path`.

    What is at `path` on this side goes to the server before the first job. After each job, `path`
    holds what the server has.
    """

    def __init__(self, machine, version, path):
        self.machine, self.version, self.path = machine, version, path
        self.is_uploaded = False
        self.archive = path.with_suffix(".tar")  # The machine is slow to reach each file here.

        path.mkdir()

    def upload(self):
        subprocess.run(
            ["tar", "cf", self.archive, "-C", self.path.parent, self.path.name], check=True
        )
        assert self.machine.run(f"tar xf {self.archive} -C /srv").returncode == 0
        self.is_uploaded = True

    def on_server(self, script):
        done = self.machine.run(f"set -e; cd /srv/{self.path.name}; {script}")
        assert done.returncode == 0, done.stderr

    def run(self, ranks, *words, first_node=0, **environment):
        if not self.is_uploaded:
            self.upload()
        environment |= {
            "NFS_AT": self.path,
            "NFS_FOLDER": f"{self.version}/{self.path.name}",
            "NFS_FIRST_NODE": first_node,
            "OMPI_MCA_odls_base_sigkill_timeout": 0,
            "SHARDWISE_DEVICE": "cpu",
        }
        settings = [f"{key}={value}" for key, value in environment.items()]
        words = ["env", *settings, "mpirun", "-np", ranks, "nfs-node", *words]
        done = self.machine.run(shlex.join(map(str, words)))
        self.on_server(f"tar cf {self.archive} .")
        shutil.rmtree(self.path)
        self.path.mkdir()
        subprocess.run(["tar", "xmf", self.archive, "-C", self.path], check=True)
        return done

    def launch(self, ranks, jobs, folder, **options):
        playing.write_jobs(folder, jobs)
        return self.run(ranks, os.environ["SHARDWISE_IO_PLAYER"], folder, **options)

    def play(self, ranks, jobs, **options):
        return playing.play(ranks, jobs, launch=self.launch, **options)

    def play_cases(self, ranks, cases, **options):
        playing.play_cases(ranks, cases, launch=self.launch, **options)
