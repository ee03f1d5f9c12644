"""The code in README.md and docs/ is compiled and run.

A block of C++, C or Fortran is either whole lines of a source that the tests build and run, or a
whole program, which is built and run here. In a block of sh, each command that starts `shardwise`
or an example is run on the sample files below. The tutorial is followed from top to bottom.
"""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from launch import BIN, LAUNCHER, ROOT, read, run, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
OTHER_PAGES = [page for page in PAGES if page != TUTORIAL]
PACKAGE = BIN.parent / "python"
SUFFIXES = {"cpp": ".cpp", "c": ".c", "fortran": ".f90"}
COMPILERS = {
    "cpp": [os.environ.get("SHARDWISE_TEST_MPICXX", "mpicxx"), "-std=c++20"],
    "c": [os.environ.get("SHARDWISE_TEST_MPICC", "mpicc"), "-std=c99"],
    "fortran": [
        os.environ.get("SHARDWISE_TEST_MPIFORT", "mpifort"),
        ROOT / "src/bindings/fortran/shardwise.f90",
    ],
}
COMMAND = re.compile(r"(\w+=\S+ )*(mpirun -np \d+ )?(?P<program>shardwise|solver) ")


@dataclass
class Block:
    place: str
    language: str
    text: str
    before: str = ""


def blocks(*languages, pages=PAGES):
    for page in pages:
        text = page.read_text()
        for match in re.finditer(r"^( *)```(\w*)\n(.*?)^\1```", text, re.MULTILINE | re.DOTALL):
            if match[2] in languages:
                line = text.count("\n", 0, match.start()) + 1
                yield Block(f"{page.name}:{line}", match[2], match[3], text[: match.start()])


def each(found):
    return pytest.mark.parametrize("block", list(found), ids=lambda block: block.place)


@pytest.fixture(autouse=True)
def _samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHARDWISE_DEVICE", "cpu")
    monkeypatch.setenv("OMPI_MCA_ess_singleton_isolated", "1")
    random = np.random.default_rng(1)
    xarray.Dataset({"sst": (("time", "lat", "lon"), np.ones((2, 3, 4)))}).to_netcdf("in.nc")

    x = random.normal(3, 2, (40, 4))
    write("in.h5", x=x)
    write("data.h5", x=x, y=x @ [1.0, 2, 3, 4])
    write("run.h5", u=np.zeros((2, 3, 4, 5)))
    write("vis.h5", v=random.normal(size=(6, 1200)))
    for rank in range(3):
        write(f"rank{rank}.h5", u=x + rank)
    Path("train.py").touch()


@cache
def sources_that_run(suffix):
    """Those that a CMakeLists.txt names, of the tests or of an example that a test names."""
    tests = [path for path in (ROOT / "tests").rglob("*") if path.suffix in (".py", ".txt", ".sh")]
    named = set(re.findall(r"\w+", " ".join(path.read_text() for path in tests)))
    found = []
    for path in [*(ROOT / "tests").rglob(f"*{suffix}"), *(ROOT / "apps").rglob(f"*{suffix}")]:
        lists = [folder / "CMakeLists.txt" for folder in path.parents[:2]]
        built = any(
            re.search(rf"\b{path.stem}\b", one.read_text()) for one in lists if one.exists()
        )
        if built and ("examples" not in path.relative_to(ROOT).parts or path.stem in named):
            found.append(path.read_text())
    return found


def is_excerpt(block):
    """Only the spacing may differ."""
    pattern = re.compile(r"^\s*" + r"\s*".join(map(re.escape, block.text.split())) + "$", re.M)
    return any(pattern.search(text) for text in sources_that_run(SUFFIXES[block.language]))


@each(blocks(*SUFFIXES))
def test_code_is_cut_from_a_tested_source_or_is_a_program_that_runs(block):
    if is_excerpt(block):
        return
    whole = re.search(r"^(int main\(|program )", block.text, re.MULTILINE)
    assert whole, "no tested source has these lines; tests/docs/excerpts.cpp is the place for them"
    if block.language == "fortran" and not (BIN / "solver").exists():
        pytest.skip("the Fortran module was not built")
    source = Path("program" + SUFFIXES[block.language])
    source.write_text(block.text)
    library = BIN.parent / "lib"
    flags = [f"-I{ROOT}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lshardwise"]
    flags += ["-DOMPI_SKIP_MPICXX", *os.environ.get("SHARDWISE_TEST_FLAGS", "").split()]
    subprocess.run([*COMPILERS[block.language], source, *flags, "-o", "program"], check=True)
    run(program=Path("program").resolve(), ranks=2)


def test_lines_that_no_source_has_are_no_excerpt():
    line = 'sw::Array x = sw::load(comm, "in.h5", "x");  // split along axis 0\n'
    assert is_excerpt(Block("", "cpp", line))
    assert not is_excerpt(Block("", "cpp", line.replace("in.h5", "inn.h5")))
    assert not is_excerpt(Block("", "cpp", line.removeprefix("sw::Array ")))


def test_the_excerpts_run_and_write_what_the_pages_say():
    run(program="test_excerpts", ranks=3)
    x = read("in.h5", "x")
    np.testing.assert_array_equal(np.load("x.npy"), x)
    with h5py.File("out.h5") as file:
        np.testing.assert_array_equal(file["run/x"], x)
        assert (file["run/x"].compression_opts, file["run/x"].attrs["units"]) == (4, b"m/s")
    np.testing.assert_array_equal(read("series.h5", "u")[:, 3, 2], range(5))
    with xarray.open_dataset("out.nc") as data:
        assert (data["sst"].dims, data["sst"].units) == (("time", "lat", "lon"), "K")
        steps = np.concatenate([data["sst"]] * 2, axis=1)
    np.testing.assert_array_equal(
        xarray.open_zarr("out.zarr", consolidated=False, chunks=None)["u"], steps
    )


def commands(block):
    """A command goes on after a backslash, or inside quotes."""
    pending = ""
    for line in block.text.replace("\\\n", " ").splitlines():
        pending += line + "\n"
        try:
            shlex.split(pending, comments=True)
        except ValueError:
            continue
        if (match := COMMAND.match(pending)) and (BIN / match["program"]).exists():
            yield pending
        pending = ""


@each(block for block in blocks("sh", pages=OTHER_PAGES) if any(commands(block)))
def test_commands_run(block):
    launchers = f"""
        mpirun() {{ command {LAUNCHER} "${{@:2}}"; }}
        PATH={shlex.quote(str(BIN))}:{shlex.quote(str(Path(sys.executable).parent))}:$PATH
    """
    for command in commands(block):
        # The benchmarks take minutes, and have tests of their own. This checks names and options.
        line = command.replace("shardwise bench", "shardwise bench --list")
        line = line.replace("SHARDWISE_DEVICE=gpu", "").replace(" python ", f" {sys.executable} ")
        done = subprocess.run(
            ["bash", "-c", launchers + line], capture_output=True, text=True, check=False
        )
        # What doctor finds depends on the machine.
        statuses = (0, 1) if "shardwise doctor" in line else (0,)
        assert done.returncode in statuses, line + done.stdout + done.stderr


needs_package = pytest.mark.skipif(not PACKAGE.exists(), reason="the Python package was not built")


def plain(text):
    """Without the last digits of floats, which differ between processors."""
    return re.sub(r"(\.\d{9})\d+", r"\1", text)


@needs_package
def test_the_tutorial_prints_what_it_shows(tmp_path):
    """Its Slurm job is submitted by tests/slurm."""
    repository = tmp_path / "repository"
    python = repository / ".venv/bin/python3"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    (repository / "build").symlink_to(BIN.parent)
    for name in ("apps", "include", "slurm"):
        (repository / name).symlink_to(ROOT / name)

    # Started by its full path, Open MPI would put its own folder, with its python3, first on PATH.
    folder, launcher = os.path.split(LAUNCHER)
    script = f"""
        set -e
        PATH={folder}:$PATH
        mpirun() {{ command {launcher} "${{@:2}}"; }}
        mpicxx() {{ command {COMPILERS["cpp"][0]} "$@" $SHARDWISE_TEST_FLAGS; }}
        sbatch() {{ :; }}
    """
    shown = []
    for block in blocks("sh", "python", "text", pages=[TUTORIAL]):
        if block.language == "python":
            name = re.search(r"as `(\S+)`:\s+$", block.before)[1]
            script += f"printf %s {shlex.quote(block.text)} > {name}\n"
        elif block.language == "sh":
            must_fail = "# fails" in block.text
            script += f"if {block.text}then exit 1; fi\n" if must_fail else block.text
            script += "echo END OF BLOCK\n"
            shown.append([])
        else:
            shown[-1] += re.split(r"\n|\.\.\.", plain(block.text))
    done = subprocess.run(
        ["bash", "-c", "exec 2>&1" + script],
        cwd=repository,
        env=os.environ | {"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    for lines, printed in zip(shown, plain(done.stdout).split("END OF BLOCK")[:-1], strict=True):
        assert [line for line in lines if line not in printed] == [], printed


@needs_package
def test_the_uneven_job_names_its_late_rank_and_shows_it_in_the_profile():
    settings = {"PYTHONPATH": str(PACKAGE), "SHARDWISE_PROFILE": "1", "SHARDWISE_WARN_AFTER": "0.2"}
    example = ROOT / "apps/examples/python/uneven.py"
    printed = run(example, program=sys.executable, ranks=3, **settings).stderr
    assert re.search(r"rank 1 \(host \S+\) is late; .* in sum", printed)
    lines = printed.replace("region 'prepare'", "prepare").splitlines()
    rows = {line.split()[0]: line.split() for line in lines if line}
    assert float(rows["prepare"][5]) >= 1.5
    assert float(rows["sum"][6]) > float(rows["sum"][2]) / 2


@needs_package
def test_the_flash_is_found_within_a_small_budget_in_two_passes():
    frames = np.random.default_rng(2).poisson(100, (1200, 64, 64)).astype("u2")
    frames[777, 5, 9] = 4000
    for night, part in enumerate(np.split(frames, 3)):
        write(f"night{night}.h5", frames=part)
    example = (ROOT / "apps/examples/python/flashes.py").read_text()
    settings = {"PYTHONPATH": str(PACKAGE), "SHARDWISE_MEMORY": "4M"}

    assert "frame 777" in run("-c", example, program=sys.executable, ranks=3, **settings).stdout
    scores = (frames - frames.mean(0)) / frames.std(0)
    np.testing.assert_allclose(read("scores.h5", "score"), scores, atol=1e-5)
    np.testing.assert_array_equal(np.load("flash.npy"), frames[777])

    meter = "\nprint(open('/proc/self/io').read())\n"
    metered = "import shardwise as sw; sw.world()" + meter + example + meter
    printed = run("-c", metered, program=sys.executable, **settings).stdout
    before, after = map(int, re.findall(r"rchar: (\d+)", printed))
    assert (after - before) / frames.nbytes == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_names_in_the_text_are_declared_and_links_lead_somewhere(page):
    text = page.read_text()
    headers = "".join(path.read_text() for path in (ROOT / "include/shardwise").iterdir())
    declared = set(re.findall(r"\w+", re.sub(r"//.*", "", headers)))
    ours = re.findall(r"\bsw::([\w:]+)", text)
    # In a table of equivalents the second column is ours, methods and options too.
    for table in re.findall(r"^\| (?:mpi4py|h5py|JAX|PyCUDA) \|.*\n((?:\|.*\n)+)", text, re.M):
        cells = re.findall(r"^\|[^|\n]*\|([^|\n]*)\|", table, re.MULTILINE)
        ours += re.findall(r"\.(\w+)(?:\(| =)", " ".join(cells))
    assert set(re.findall(r"\w+", " ".join(ours))) - declared == set()

    for path, anchor in re.findall(r"\]\((?!\w+:)([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
