"""Runs the example `heat`: test_heat.py PROGRAM LAUNCHER..., where the rank count comes next."""

import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np


def heat(ranks, *arguments):
    program, *launcher = sys.argv[1:]
    words = [*launcher, str(ranks), program, *map(str, arguments)]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


root = Path(__file__).resolve().parents[3]
section = (root / "docs/guides/stencil.md").read_text().split("A time step adds")[1]
assert section.split("```")[1].removeprefix("cpp") in (root / "apps/examples/heat.cpp").read_text()

with tempfile.TemporaryDirectory() as folder:
    resumed, unbroken = Path(folder, "resumed.h5"), Path(folder, "unbroken.h5")
    assert "u64: stopped at step 140" in heat(3, resumed, 300)
    # Exactly the steps that are left, so a fresh start could not finish.
    assert heat(2, resumed, 372) == heat(1, unbroken)

    errors = []
    with h5py.File(resumed) as state, h5py.File(unbroken) as reference:
        for cells in (16, 32, 64):
            u = state[f"u{cells}"][...]
            assert np.array_equal(u, reference[f"u{cells}"])
            wave = np.sin(np.pi * np.linspace(0, 1, cells + 1))
            errors.append(np.abs(u - np.outer(wave, wave) * np.exp(-2 * np.pi**2 * 0.025)).max())
    assert errors[-1] < 1e-4, errors
    assert np.allclose(np.log2(np.divide(errors[:-1], errors[1:])), 2, atol=0.05), errors
