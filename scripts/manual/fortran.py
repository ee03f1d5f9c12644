"""The Fortran reference, from the module's `!>` comments and its declarations.

Sphinx has no domain for Fortran, and Breathe would show the calls as C++.
"""

import re
from pathlib import Path
from textwrap import dedent, indent

FOLDER = Path(__file__).resolve().parents[2] / "src/bindings/fortran"
COMMENT = r"(?P<comment>(?:^ *!>.*\n)*)"
# With its continuation lines.
STATEMENT = r"(?:.*&\n)*.*\n"


def prose(comment: str) -> str:
    return re.sub(r"(?m)^ *!> ?", "", comment)


def code(text: str) -> str:
    return f"\n```fortran\n{dedent(text)}```\n\n"


def expanded(source: str) -> str:
    def included(line: re.Match[str]) -> str:
        return indent(expanded((FOLDER / line[2]).read_text()), line[1])

    return re.sub(r'(?m)^( *)include "(.*)"\n', included, source)


def procedure(source: str, name: str, shown_as: str) -> str:
    """Its comment, its first statement, and the declarations of its arguments."""
    start = rf"(?P<start>^ *(?:subroutine|function) {name}\({STATEMENT})"
    found = re.search(
        rf"(?m){COMMENT}{start}(?P<body>(?s:.*?))^ *end (subroutine|function)", source
    )
    if not found:
        raise LookupError(
            f"the Fortran module makes {shown_as} public, but has no procedure {name}"
        )
    arguments = set(re.findall(r"\w+", found["start"].split(" bind(")[0]))
    text = re.sub(r" *(&\n *)?bind\(.*", "", found["start"])
    for line in re.findall(rf"(?m)^(?=.* :: ){STATEMENT}", found["body"]):
        if re.findall(r":: (\w+)", line)[0] in arguments:
            text += line
    return prose(found["comment"]) + code(text.replace(name, shown_as, 1))


def targets(names: list[str]) -> str:
    """conf.py defines this directive, which puts a name into the search."""
    return "".join(f"```{{fortran}} {name}\n```\n" for name in names)


def page() -> str:
    module = (FOLDER / "shardwise.f90").read_text()
    source = expanded(module)
    text = (
        "# Fortran\n\n" + prose(module[: module.index("\nmodule shardwise")]) + "\n\n## Calls\n\n"
    )
    for name in re.findall(r"\w+", " ".join(re.findall(r"(?m)^  public :: (.*)", module))):
        generic = re.search(rf"(?m){COMMENT}  interface {name}\n(?s:(.*?))end interface", module)
        if generic:
            listed = re.findall(rf"module procedure ({STATEMENT})|subroutine (\w+)\(", generic[2])
            specifics = re.findall(r"\w+", " ".join(map("".join, listed)))
            body = prose(generic["comment"]) + "\n"
            body += "".join(procedure(source, specific, name) for specific in specifics)
        else:
            body = procedure(source, name, name)
        text += f"{targets([name])}### {name}\n\n{body}"

    text += "## Types\n\n"
    types = rf"(?m){COMMENT}(  type, public.* :: (\w+)\n(?s:.*?)end type\n)"
    for comment, definition, name in re.findall(types, module):
        text += f"{targets([name])}### {name}\n\n{prose(comment)}\n"
        text += "" if "private" in definition else code(definition)
    text += "## Constants\n\n"
    constants = rf"(?m){COMMENT}  integer, parameter, public :: ({STATEMENT})"
    for comment, values in re.findall(constants, module):
        names = re.findall(r"sw_\w+", values)
        text += f"{targets(names)}{prose(comment)}\n> `{'`, `'.join(names)}`\n\n"
    return text
