"""Compares `shardwise eval` with NumPy on a table of cases, all in one launch.

The table is a Python file whose `cases()` yields `cases.Case` rows. It may import this folder.
"""

import argparse
import dataclasses
import re
import runpy
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from cases import UNCHECKED
from command import Eval, EvalError, add_launch_options
from generator import BFLOAT16
from reference import NAMES, same_values, widened

# Not an attribute, a function or a keyword argument.
VARIABLE = re.compile(r"(?<![\w.'\"])[A-Za-z_]\w*\b(?!\(|=[^=])")
RANKS_FOR_ERRORS = 2


def run(shardwise, cases, folder):
    """The result of each case, and its split axis."""
    names, inputs, splits, lines = {}, {}, {}, {}
    for number, case in enumerate(cases):
        renamed = {}
        for own, given in case.inputs.items():
            x = np.asarray(given)
            axis = case.splits.get(own, 0) if x.ndim > 0 else None
            name = names.setdefault((id(given), axis), f"in{len(names)}")
            inputs[name], splits[name] = x, axis
            renamed[own] = f"{name}.astype(bfloat16)" if x.dtype == BFLOAT16 else name
        lines[f"case{number}"] = VARIABLE.sub(
            lambda word, renamed=renamed: renamed.get(word[0], word[0]), case.expression
        )
    values, axes = shardwise.run(lines, inputs, splits, folder)
    return [(values[name], axes[name]) for name in lines]


def fault(case, got, axis):
    if case.split not in (UNCHECKED, axis):
        return f"the result is split on axis {axis}, not {case.split}"
    want = case.want
    if want is None and case.check is None:
        want = eval(case.expression, vars(np) | NAMES | {"np": np}, dict(case.inputs))
    if want is not None:
        want = np.asarray(want)
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"got {got.dtype} {got.shape}, not {want.dtype} {want.shape}"
    if case.check is not None:
        right = np.asarray(case.check(got))
    elif case.rtol or case.atol:
        right = same_values(got, want, signed_zeros=False)
        allowed = case.atol + case.rtol * np.abs(widened(want))
        right = right | np.isfinite(allowed) & (np.abs(widened(got) - widened(want)) <= allowed)
    else:
        right = same_values(got, want, signed_zeros=True)
    if np.all(right):
        return None
    if np.shape(right) != got.shape:
        return f"the check refuses {got!r}"
    wrong = [tuple(int(i) for i in at) for at in np.argwhere(~np.asarray(right))]
    text = f"{len(wrong)} of {got.size} wrong"
    for at in wrong[:3]:
        text += f"\n  at {at} got {got[at]}" + ("" if want is None else f", not {want[at]}")
        text += "".join(f"; {k} = {x[at]}" for k, x in case.inputs.items() if x.shape == got.shape)
    return text


def error_fault(shardwise, case, folder):
    try:
        run(shardwise, [case], folder)
    except EvalError as error:
        if re.search(case.error, str(error)) and str(error).endswith("status 2"):
            return None
        return f"expected an error with {case.error!r}, but got: {error}"
    return f"expected an error with {case.error!r}, but there was none"


def describe(case):
    inputs = [
        f"{name}: {x.dtype} {x.shape} split {case.splits.get(name, 0)}"
        for name, x in case.inputs.items()
    ]
    return (f"{case.label}: " if case.label else "") + "; ".join([case.expression, *inputs])


def part_of(cases, text):
    """Neighbours stay together, since they tend to need the same kernels."""
    part, parts = map(int, text.split("/"))
    return cases[len(cases) * (part - 1) // parts : len(cases) * part // parts]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    add_launch_options(parser)
    parser.add_argument("--only", default="", help="a pattern for the cases to run")
    parser.add_argument("--part", default="1/1", help="such as 2/8: the second eighth of them")
    parser.add_argument("--simulated", action="store_true", help="only the cases marked so")
    parser.add_argument("--any-split", action="store_true", help="leave results' splits unchecked")
    parser.add_argument("--keep", type=Path, help="leave the last program and its files here")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    shardwise = Eval(options)

    sys.path.append(str(options.table.parent))
    cases = [
        case
        for case in runpy.run_path(str(options.table))["cases"]()
        if re.search(options.only, describe(case))
        and (case.simulate or not options.simulated)
        and (case.error is None or options.ranks == RANKS_FOR_ERRORS)
    ]
    cases = part_of(cases, options.part)
    if (
        options.grid or options.any_split
    ):  # The tables give the split of results on one line of ranks.
        cases = [dataclasses.replace(case, split=UNCHECKED) for case in cases]
    if labels := dict.fromkeys(case.label for case in cases if case.label):
        print("running:", ", ".join(labels), flush=True)
    valid = [case for case in cases if case.error is None]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        verdicts = [(case, error_fault(shardwise, case, folder)) for case in cases if case.error]
        results = run(shardwise, valid, folder) if valid else []
    verdicts += [(case, fault(case, *result)) for case, result in zip(valid, results, strict=True)]
    faults = [f"{describe(case)}\n  {text}" for case, text in verdicts if text]
    print(*faults, f"{len(faults)} of {len(cases)} wrong", sep="\n")
    return int(bool(faults) or not cases)


if __name__ == "__main__":
    sys.exit(main())
