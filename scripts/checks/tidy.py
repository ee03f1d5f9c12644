"""Runs clang-tidy on a build folder's targets, as many at once as there are cores.

Usage: tidy.py BUILD_FOLDER [TARGET...]
"""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CONFIGURATION = Path(__file__).resolve().parents[2] / ".clang-tidy"


def sources_by_target(build: Path) -> dict[str, set[str]]:
    targets: dict[str, set[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if entry["file"].endswith(".f90") or "/nanobind-" in entry["command"]:
            continue
        if match := re.search(r"CMakeFiles/([^/ ]+)\.dir/", entry["command"]):
            targets.setdefault(match[1], set()).add(entry["file"])
    return targets


def is_clean(build: Path, source: str) -> bool:
    start = time.monotonic()
    options = ["--quiet", f"--config-file={CONFIGURATION}", f"-p={build}"]
    # The compiler proper has judged the warnings, and clang does not know all of its flags.
    options += ["--extra-arg=-w", "--extra-arg=-Qunused-arguments"]
    run = subprocess.run(
        ["clang-tidy-14", *options, source], capture_output=True, text=True, check=False
    )
    details = run.stdout + run.stderr if run.returncode else ""
    print(f"{details}{time.monotonic() - start:4.0f} s  {os.path.relpath(source)}", flush=True)
    return run.returncode == 0


def main() -> int:
    build = Path(sys.argv[1])
    targets = sources_by_target(build)
    wanted = sys.argv[2:] or list(targets)
    if unknown := [name for name in wanted if name not in targets]:
        print(f"no target {', '.join(unknown)}; there are {', '.join(targets)}", file=sys.stderr)
        return 2
    sources = {source for name in wanted for source in targets[name]}
    # A longer unity file names more sources. Starting with those keeps the cores busy to the end.
    ordered = sorted(sources, key=lambda source: -Path(source).read_text().count("#include"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(lambda source: is_clean(build, source), ordered))) else 1


if __name__ == "__main__":
    sys.exit(main())
