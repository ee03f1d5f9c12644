"""Shardwise as a part of another CMake project."""

import json
import subprocess

import h5py
import numpy as np
from consumer import CMAKE, HERE, ROOT, builds_again, check_main_job, output_of, repository_in


def configure(build, *choices):
    """Each target's compile command."""
    choices += ("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DSHARDWISE_CUDA=OFF")
    output_of(CMAKE, "-S", HERE / "fetched", "-B", build, "--no-warn-unused-cli", *choices)
    commands = [one["command"] for one in json.loads((build / "compile_commands.json").read_text())]
    return {
        command.split("CMakeFiles/")[1].split(".dir")[0]: command.replace(str(build), "")
        for command in commands
    }


def test_add_subdirectory_leaves_the_projects_flags_alone_and_is_optimised(tmp_path):
    alone = configure(tmp_path / "alone")
    commands = configure(tmp_path / "with", f"-DFOLDER={ROOT}")
    assert commands["bystander"] == alone["bystander"]
    added = set(commands["standardise"].split()) - set(alone["bystander"].split())
    assert {word for word in added if word.startswith("-")} <= {
        f"-I{ROOT}/include",
        "-std=gnu++20",
    }
    assert "-O2" in commands["shardwise_graph"].split()
    assert [name for name in commands if "test" in name or "command" in name] == []
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (tmp_path / "with/CMakeCache.txt").read_text()
    assert "CMAKE_Fortran_COMPILER" not in (tmp_path / "with/CMakeCache.txt").read_text()
    output_of(CMAKE, "--install", tmp_path / "with", "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()


def check_build_without_optional_libraries(folder, program):
    def run():
        return subprocess.run([program], cwd=folder, capture_output=True, text=True, check=False)

    def stored_with(**options):
        with h5py.File(folder / "in.h5", "w") as file:
            file.create_dataset("x", data=np.tile([[1.0], [3.0]], (500, 4)), **options)

    stored_with(compression="gzip")
    assert float(run().stdout) == 1
    stored_with(compression="lzf")
    assert "install liblzf-dev" in run().stderr
    for start, package in (b"CDF\x01", "libpnetcdf-dev"), (b"PK\x03\x04", "libzip-dev"):
        (folder / "in.h5").write_bytes(start + bytes(60))
        assert f"install {package}" in run().stderr


@builds_again
def test_a_project_fetches_it_from_a_git_url_and_runs_the_main_job(tmp_path):
    repository = repository_in(tmp_path)
    quick = ["-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_CXX_FLAGS_DEBUG=-O0", "-DCMAKE_UNITY_BUILD=ON"]
    quick += ["-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"]
    quick += ["-DSHARDWISE_WITHOUT=blosc;deflate;lz4;lzf;pnetcdf;zip;zstd"]
    configure(tmp_path / "build", f"-DREPOSITORY={repository.as_uri()}", *quick)
    output_of(CMAKE, "--build", tmp_path / "build", "--parallel", 2)
    check_main_job(tmp_path, tmp_path / "build/standardise")
    check_build_without_optional_libraries(tmp_path, tmp_path / "build/standardise")
