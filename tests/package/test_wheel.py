"""The Python package, installed outside the checkout."""

import re
import subprocess
import sys

import pytest
from consumer import (
    BUILD,
    CMAKE,
    EVAL,
    ROOT,
    builds_again,
    check_main_job,
    check_notices,
    output_of,
    repository_in,
)

EXAMPLE = ROOT / "apps/examples/python/standardise.py"


def check_package(package):
    libraries = [path for path in package.rglob("*.so*") if not path.name.startswith("_core")]
    assert [path.name.split(".")[0] for path in libraries] == ["libshardwise"]
    assert not libraries[0].is_symlink() and (package / "py.typed").exists()
    check_notices(package / "notices", for_python=True)
    for user in (*package.glob("_core.*.so"), package / "bin/shardwise"):
        assert re.search(r"libshardwise\S* => (\S+)", output_of("ldd", user))[1].startswith(
            str(package)
        )


def test_what_goes_into_a_wheel_works_from_wherever_it_is_moved_to(tmp_path, monkeypatch):
    output_of(CMAKE, "--install", BUILD, "--component", "python", "--prefix", tmp_path / "first")
    site = (tmp_path / "first").rename(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(site))
    check_package(site / "shardwise")
    check_main_job(tmp_path, sys.executable, EXAMPLE)
    (tmp_path / "out.h5").unlink()
    check_main_job(tmp_path, sys.executable, "-m", "shardwise", *EVAL)


def new_python(folder):
    output_of(sys.executable, "-m", "venv", folder / "venv")
    return folder / "venv/bin/python"


@builds_again
@pytest.mark.parametrize("source", ["folder", "sdist", "git"])
def test_pip_installs_it_in_a_new_environment_and_the_main_job_runs(source, tmp_path):
    python, repository = new_python(tmp_path), repository_in(tmp_path)
    if source == "sdist":
        output_of(python, "-m", "pip", "install", "build")
        output_of(python, "-m", "build", "--sdist", "--outdir", tmp_path, repository)
    wanted = {"folder": repository, "git": f"git+{repository.as_uri()}"}
    output_of(python, "-m", "pip", "install", wanted.get(source) or next(tmp_path.glob("*.tar.gz")))
    repository.rename(tmp_path / "gone")
    check_package(next(tmp_path.glob("venv/lib/*/site-packages/shardwise")))
    check_main_job(tmp_path, python, EXAMPLE)
    (tmp_path / "out.h5").unlink()
    check_main_job(tmp_path, python.with_name("shardwise"), *EVAL)


@builds_again
def test_pip_names_a_missing_dependency_with_its_package(tmp_path):
    without = "--config-settings=cmake.define.CMAKE_DISABLE_FIND_PACKAGE_HDF5=ON"
    words = [new_python(tmp_path), "-m", "pip", "install", without, repository_in(tmp_path)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode != 0 and "libhdf5-openmpi-dev" in done.stdout + done.stderr
