"""Runs `shardwise eval` under MPI, on arrays from NumPy."""

import json
import math
import os
import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
from generator import BFLOAT16

SKIPPED = 77


def add_launch_options(parser):
    parser.add_argument("--command", default="build/bin/shardwise")
    parser.add_argument("--launcher", default="mpiexec -n", help="the rank count follows it")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--grid", help="such as 2x3: split the inputs over that grid of ranks")
    parser.add_argument("--block", help="stream the inputs in tiles of so many values")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument(
        "--under", action="append", default=[], metavar="WORD", help="goes ahead of the command"
    )


class EvalError(Exception):
    """What the command printed when it failed."""


class Eval:
    def __init__(self, options):
        self.grid = [int(extent) for extent in options.grid.split("x")] if options.grid else []
        if self.grid:
            options.ranks = math.prod(self.grid)
        launcher = [*shlex.split(options.launcher), str(options.ranks)]
        self.words = [*launcher, *options.under, options.command, "eval"]
        self.words += ["--block", options.block] if options.block else []
        self.device = options.device
        if self.device == "gpu" and self.report("a = 1", device="auto")["platform"] != "gpu":
            print("skipped: there is no GPU")
            sys.exit(SKIPPED)

    def report(self, *words, device=None, **variables):
        run = subprocess.run(
            [*self.words, "--json", *words],
            env=os.environ | {"SHARDWISE_DEVICE": device or self.device} | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        if run.returncode != 0:
            raise EvalError(f"{run.stdout}{run.stderr}shardwise ended with status {run.returncode}")
        # compute-sanitizer writes its own lines there too.
        return json.loads(re.sub(r"(?m)^=====.*", "", run.stdout))

    def counted_report(self, words, folder):
        """On a GPU, also checks that it did the work, and in the way that was meant."""
        if self.device != "gpu":
            return self.report(*words)
        path = Path(os.environ.get("SHARDWISE_GPU_COUNTS", folder / "counts"))
        earlier = len(path.read_text()) if path.exists() else 0
        report = self.report(*words, SHARDWISE_GPU_COUNTS=str(path))
        ranks = [json.loads(line) for line in path.read_text()[earlier:].splitlines()]
        assert any(rank["kernels"] or rank["library_calls"] for rank in ranks), "the GPU was idle"
        assert not any(rank["fallbacks"] for rank in ranks), "a graph or a transport was given up"
        return report

    def on_grid(self, name, ndim, axis):
        """Some dimension cuts `axis`. The others mostly cut other axes, and else hold replicas."""
        if not self.grid or axis in (None, "none"):
            return axis
        choice = random.Random(name)
        others = [each for each in range(ndim) if each != axis % ndim]
        choice.shuffle(others)
        axes = [axis]
        while len(axes) < len(self.grid):
            axes.append(others.pop() if others and choice.random() < 0.85 else None)
        choice.shuffle(axes)
        return ",".join(map(str, axes))

    def run(self, lines, inputs, splits, folder):
        """Each name's value and split axis. An input of bfloat16 arrives as float32."""
        with h5py.File(folder / "in.h5", "w") as file:
            for name, x in inputs.items():
                file[name] = x.astype(np.float32) if x.dtype == BFLOAT16 else x
        (folder / "program").write_text("".join(f"{name} = {lines[name]}\n" for name in lines))
        words = ["-f", folder / "program", "-o", folder / "out.h5", "--force"]
        words += [f"{name}={folder}/in.h5:/{name}" for name in inputs]
        splits = {name: self.on_grid(name, inputs[name].ndim, at) for name, at in splits.items()}
        words += [f"--split={name}={axis}" for name, axis in splits.items()]
        if any("," in str(axes) for axes in splits.values()):
            words.append("--grid=" + "x".join(map(str, self.grid)))
        results = self.counted_report(words, folder)["results"]
        with h5py.File(folder / "out.h5") as file:
            values = {name: np.asarray(file[name][()]) for name in results}
        for name, result in results.items():
            if result["dtype"] == "bfloat16":
                values[name] = values[name].astype(BFLOAT16)
        return values, {name: result["split_axis"] for name, result in results.items()}
