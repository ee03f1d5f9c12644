"""What the manual shows is true, and the check of the layers can fail."""

import re
import subprocess
import sys
from pathlib import Path

from launch import ROOT, run


def test_the_readme_shows_the_tested_example():
    block = re.search(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert block[1] == (ROOT / "apps/examples/standardise.cpp").read_text()


def test_the_manual_names_every_subcommand():
    named = set(re.findall(r"`(?:shardwise )?(\w+)`", (ROOT / "docs/command.md").read_text()))
    subcommands = re.findall(r"^  (\w+)  ", run("--help").stdout, re.MULTILINE)
    assert "eval" in subcommands
    assert set(subcommands) - named == set()


def test_the_man_page_names_every_function():
    """Its options are generated, and tests/package/test_installed.py checks them."""
    page = (ROOT / "apps/shardwise/manual/shardwise.1.in").read_text()
    bold = " ".join(re.findall(r"\\fB(.*?)\\fR", page.split(".SS Functions")[1].split(".SS")[0]))
    functions = run("eval", "--help").stdout.split("NumPy's meanings:")[1].split()
    assert "sum" in functions
    assert set(functions) - set(re.findall(r"[\w.]+", bold)) == set()


def test_the_structure_check_finds_each_kind_of_fault():
    faulty = {
        "src/core/a.cpp": '#include "graph/graph.hpp"',
        "src/graph/a.cpp": "#include <mpi.h>",
        "src/ops/a.cpp": "#  ifdef FAST",
        "src/comm/a.cpp": "#include <nccl.h>",
        "src/array/a.cpp": "#include <hdf5.h>",
        "src/extra/a.cpp": "#include <vector>",
        "src/program/a.cpp": '#include "../io/file.hpp"',
        "include/shardwise/a.hpp": "#include <fmt/format.h>",
        "apps/tool/a.cpp": '#include "core/dims.hpp"',
    }
    sound = {
        "src/backend/cuda/a.cpp": '#if 1\n#include <cuda.h>\n#include "core/dims.hpp"',
        "include/shardwise/b.hpp": "#include <mpi.h>\n#include <string_view>",
    }
    for name, text in (faulty | sound).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    check = [sys.executable, ROOT / "scripts/checks/structure.py", "."]
    done = subprocess.run(check, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert {line.split(":")[0] for line in done.stderr.splitlines()} == set(faulty)
