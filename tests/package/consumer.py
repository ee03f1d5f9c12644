"""Running programs outside the checkout, and the main job with NumPy's answer."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
EXAMPLE = ROOT / "apps/examples/standardise.cpp"
CMAKE = os.environ.get("CMAKE", "cmake")
LAUNCHER = shlex.split(os.environ.get("SHARDWISE_TEST_LAUNCHER", "mpiexec -n"))
EVAL = ["eval", "z = (x - mean(x, 0)) / std(x, 0)", "x=in.h5:/x", "-o", "out.h5", "--force"]
BUILD = Path(os.environ.get("SHARDWISE_TEST_BUILD", ROOT / "build"))
builds_again = pytest.mark.skipif(
    not os.environ.get("SHARDWISE_TEST_REBUILD"),
    reason="it builds the library again; scripts/test-packages runs it",
)


def output_of(*words, folder=None, **environment):
    done = subprocess.run(
        [str(word) for word in words],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_main_job(folder, *program):
    x = np.random.default_rng(5).normal(3, 2, (101, 4))
    with h5py.File(folder / "in.h5", "w") as file:
        file["x"] = x
    output_of(*LAUNCHER, 2, *program, folder=folder)
    with h5py.File(folder / "out.h5") as file:
        np.testing.assert_allclose(file["z"], (x - x.mean(0)) / x.std(0), atol=1e-13)


def check_notices(folder, for_python=False):
    """The folder has the notice of each library that this build has compiled in, and its terms."""
    lists = [BUILD / "compile_commands.json", *BUILD.glob("src/**/Unity/*.cxx")]
    compiled = "".join(path.read_text() for path in lists)
    holders = {"fmt": "Zverovich", "nlohmann_json": "Lohmann", "xxhash": "Collet"}
    holders["cli11"] = "Cincinnati"
    if "fused/x86.cpp" in compiled:
        holders["xbyak"] = "MITSUNARI"
    if "highway/vqsort.cpp" in compiled:
        holders["highway"] = "Google"
    if for_python:
        holders |= {"nanobind": "Jakob", "robin_map": "Goetghebuer"}
    for name, holder in holders.items():
        text = (folder / f"{name}.txt").read_text()
        assert holder in text and "WARRANT" in text.upper(), name
    if "SHARDWISE_CUDA_ROOT" in compiled:
        for name in ("cuda", "nvtx"):
            assert "NVIDIA" in (folder / f"{name}.txt").read_text()


def repository_in(folder):
    """A git repository of the sources as they are now."""
    repository = folder / "repository"
    for name in ("include", "src", "apps", "scripts", "tests"):
        shutil.copytree(ROOT / name, repository / name)
    for name in (".gitignore", "CMakeLists.txt", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Sources"]):
        output_of(*git, *step)
    return repository
