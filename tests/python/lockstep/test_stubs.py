"""What editors and type checkers are told."""

import ast
import inspect
from pathlib import Path

import shardwise as sw


def test_the_stub_has_the_names_of_the_compiled_module():
    stub = ast.parse(Path(sw.__file__).with_name("_core.pyi").read_text())
    names = {node.name for node in stub.body if isinstance(node, ast.ClassDef)} | {"Lease"}
    names |= {
        n.id for n in ast.walk(stub) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    }
    assert {name for name in names if name[0] != "_"} == {n for n in dir(sw._core) if n[0] != "_"}


def public(owner):
    return [(name, getattr(owner, name)) for name in vars(owner) if not name.startswith("_")]


def test_every_public_function_class_and_method_has_a_docstring():
    members = [each for module in (sw, sw.linalg, sw.fft, sw.random) for each in public(module)]
    ours = [pair for pair in members if getattr(pair[1], "__module__", "").startswith("shardwise")]
    ours += [each for _, owner in ours if inspect.isclass(owner) for each in public(owner)]
    described = [pair for pair in ours if callable(pair[1]) or isinstance(pair[1], property)]
    assert len(described) > 400
    assert [name for name, member in described if not member.__doc__] == []
