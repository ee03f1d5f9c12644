"""Trees: nested dicts, lists and tuples, with anything else as their leaves. None is empty."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from ._errors import ArgumentError

# None for a leaf; otherwise the container's class, its keys, and its members' structures.
Structure: TypeAlias = "tuple[type, tuple[Any, ...] | None, tuple[Structure, ...]] | None"


def _keys(node: Any) -> Iterable[Any] | None:
    """None for a leaf."""
    kind = type(node)
    if kind is dict or kind is OrderedDict:
        return tuple(node)
    if kind is tuple or kind is list or (isinstance(node, tuple) and hasattr(node, "_fields")):
        return range(len(node))
    return () if node is None else None


def _container(kind: Any, keys: Iterable[Any] | None, members: list[Any]) -> Any:
    if issubclass(kind, dict):
        return kind(zip(keys or (), members, strict=True))
    if kind is tuple or kind is list:
        return kind(members)
    return None if kind is type(None) else kind(*members)


def flatten(tree: Any, leaves: list[Any]) -> Structure:
    """Appends the leaves."""
    keys = _keys(tree)
    if keys is None:
        leaves.append(tree)
        return None
    members = tuple([flatten(tree[key], leaves) for key in keys])
    return type(tree), keys if isinstance(keys, tuple) else None, members


def rebuild(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, members = structure
    return _container(kind, keys, [rebuild(member, leaves) for member in members])


def paths(tree: Any, way: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """The keys on the way to each leaf, in the order of `flatten`."""
    keys = _keys(tree)
    if keys is None:
        yield way
    for key in keys or ():
        yield from paths(tree[key], (*way, key))


def tree_leaves(tree: Any, /) -> list[Any]:
    """The leaves of nested dicts, lists and tuples, in order."""
    leaves: list[Any] = []
    flatten(tree, leaves)
    return leaves


def tree_map(f: Callable[..., Any], tree: Any, /, *others: Any) -> Any:
    """The tree of `f` of each leaf, and of the leaves in the same place of the other trees."""
    keys = _keys(tree)
    if keys is None:
        return f(tree, *others)
    for other in others:
        theirs = _keys(other)
        if theirs is None or set(theirs) != set(keys):
            found = "a leaf" if theirs is None else f"the keys {list(theirs)}"
            raise ArgumentError(
                f"the trees differ: one has the keys {list(keys)}, and another {found}"
            )
    members = [tree_map(f, tree[key], *(other[key] for other in others)) for key in keys]
    return _container(type(tree), keys, members)
