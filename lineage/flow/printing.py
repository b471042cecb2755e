"""Prints parts of a syntax tree with sqlglot's generator, which changes the tree that it prints."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from sqlglot import exp
from sqlglot.errors import ErrorLevel
from sqlglot.generator import Generator

from headwater.lineage.dialects import Rules
from headwater.lineage.interpreter import quiet_sqlglot

_DEEPEST_TREE = 150
_LARGEST_TREE = 2000
_NUMBERED_ALIAS = re.compile(r"_t\d")

_idle_generators: dict[str, Generator] = {}


class Copy(NamedTuple):
    pairs: list[tuple[exp.Expr, exp.Expr]]
    """Each node with its copy, the root first."""
    depth: int


def copy_of(root: exp.Expr) -> Copy | None:
    """None for a tree that is too deep or too large to print.

    sqlglot's own `copy` spends most of its time on a deep copy of each name's position.
    """
    pairs, done, depth = [(root, type(root)())], 0, 0
    while level := pairs[done:]:
        done, depth = len(pairs), depth + 1
        if depth > _DEEPEST_TREE or done > _LARGEST_TREE:
            return None
        for node, copy in level:
            if meta := node._meta:
                copy._meta = meta.copy()
            copy._type = node._type
            args: dict[str, Any] = copy.args
            for key, value in node.args.items():
                if isinstance(value, exp.Expr):
                    child = args[key] = type(value)()
                    child.parent, child.arg_key = copy, key
                    pairs.append((value, child))
                elif type(value) is list:
                    items = args[key] = value.copy()
                    for index, item in enumerate(value):
                        if isinstance(item, exp.Expr):
                            child = items[index] = type(item)()
                            child.parent, child.arg_key, child.index = copy, key, index
                            pairs.append((item, child))
                else:
                    args[key] = value
    return Copy(pairs, depth)


def printed(copy: exp.Expr, rules: Rules) -> str:
    """Raises whatever sqlglot does: it cannot print everything that it can parse."""
    generator = _idle_generators.pop(rules.name, None) or rules.sqlglot.generator(
        comments=False,
        pretty=False,  # whatever the host has made sqlglot's default
        normalize_functions=False,
        unsupported_level=ErrorLevel.IGNORE,
    )
    with quiet_sqlglot():
        text = generator.generate(copy, copy=False)
    if not _NUMBERED_ALIAS.search(text):  # it would go on counting the aliases that it makes up
        _idle_generators[rules.name] = generator
    return text
