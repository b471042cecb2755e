"""Signs that a log cut a statement. What is left often parses, and gives false lineage."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

_MARK = re.compile(r"(?:\.\.\.|…|[\[(<]truncated\b[^\n]{0,40}[\])>]|\.\.\. ?truncated)\s*$", re.I)
_LONGEST_CHARACTER = 4
_REPLACING = re.compile(
    r"""(?: \s | --[^\n]*\n | /\*(?:[^*]|\*(?!/))*\*/ )*
    (?: (?P<create> create \s+ (?P<kind>(?:\w+\s+){0,4}?) (?:table|view) \s+
            (?:if\s+not\s+exists\s+)? )
      | insert \s+ overwrite \s+ (?:(?:table|into)\s+)?
      | (?P<select> select \s [^';]*? \b into \s+ temp(?:orary)? \s+ (?:table\s+)? ) )
    (?P<name> (?: "[^"]+" | `[^`]+` | \[[^\]]+\] | [^\s(;"`\[] )+ ) (?=[\s(])""",
    re.IGNORECASE | re.VERBOSE,
)
_TEMPORARY = re.compile(r"\b(?:temp|temporary|volatile)\b", re.IGNORECASE)


class Replaced(NamedTuple):
    name: str
    """As written."""
    is_temporary: bool
    """The statement says so."""
    emptying: str
    """SQL that leaves the table with no sources."""


def replaced_table(sql: str) -> Replaced | None:
    """The table that a statement creates or overwrites, if its start is enough to tell."""
    if not (start := _REPLACING.match(sql)):
        return None
    name = start["name"]
    if start["create"]:
        return Replaced(name, bool(_TEMPORARY.search(start["kind"])), start["create"] + name)
    if start["select"]:
        return Replaced(name, True, f"CREATE TEMPORARY TABLE {name}")
    return Replaced(name, False, f"TRUNCATE TABLE {name}")


def is_marked(sql: str) -> bool:
    if not _MARK.search(sql[-80:]):
        return False
    # An ellipsis may also just end a comment.
    last_line = sql.rstrip().rpartition("\n")[2]
    return "truncated" in last_line[-80:].lower() or "-- " not in last_line


def fills(sql: str, limits: Collection[int]) -> bool:
    """Whether the text is as long as a limit allows, in characters or in bytes."""
    if sql.endswith(";"):
        return False
    if len(sql) in limits or sql.isascii():
        return len(sql) in limits
    size = len(sql.encode(errors="replace"))
    return any(0 <= limit - size < _LONGEST_CHARACTER for limit in limits)
