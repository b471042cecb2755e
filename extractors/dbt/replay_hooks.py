"""The SQL of a node's other hooks, from records that do not say which SQL that was."""

from __future__ import annotations

import re
from collections.abc import Sequence

from attrs import evolve

from headwater.extractors.dbt.values import Node, Result
from headwater.lineage import analyze

_TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*%\}|\{#.*?#\}", re.DOTALL)
_TAG = re.compile(r"\{%.*?%\}", re.DOTALL)
_WRITES = re.compile(r"\s*(?:insert|update|delete|merge|truncate|create|alter|drop)\b", re.I)
_DBTS_OWN = re.compile(r"__(?:dbt|\*\*\*)_", re.I)
_THIS = re.compile(r"\{\{\s*this\s*\}\}")
_REFERENCE = re.compile(r"""\{\{\s*(ref|source)\(\s*((?:['"][\w.]+['"]\s*,?\s*){1,2})\)\s*\}\}""")
_MOVES_NO_DATA = re.compile(
    r"(?:grant|revoke|analyze|vacuum|comment|set|create\s+(?:unique\s+)?index)\b[^;]*;?\s*", re.I
)
_UNFILLED = "a hook's SQL is a template that dbt's artifacts do not fill in; replay the JSON log"


def with_logged_hooks(result: Result, queries: Sequence[str], dialect: str | None) -> Result:
    """`queries` are all that ran for the node. Those around its own SQL may be its hooks'."""
    node = result.node
    if not (node.pre_hooks or node.post_hooks):
        return result
    code = (node.sql or "").strip()
    own = [n for n, sql in enumerate(queries) if code and code in sql]
    first, last = (own[0], own[-1]) if own else (len(queries), -1)
    pre = [sql for sql in queries[:first] if _is_hooks(sql, node.pre_hooks, node, dialect)]
    post = [sql for sql in queries[last + 1 :] if _is_hooks(sql, node.post_hooks, node, dialect)]
    return evolve(
        result,
        pre_hooks=tuple(dict.fromkeys(pre)),
        post_hooks=tuple(dict.fromkeys(sql for sql in post if own or sql not in pre)),
    )


def with_listed_hooks(result: Result) -> Result:
    """A manifest has templates. Only `this`, `ref` and `source` can be filled in without dbt."""
    node, has_succeeded = result.node, result.status == "success"
    pre = [_filled(sql, node) for sql in node.pre_hooks if has_succeeded or node.sql]
    post = [_filled(sql, node) for sql in node.post_hooks if has_succeeded]
    unfilled = [sql for sql in (*pre, *post) if _TEMPLATE.search(sql)]
    return evolve(
        result,
        pre_hooks=tuple(sql for sql in pre if sql not in unfilled),
        post_hooks=tuple(sql for sql in post if sql not in unfilled),
        gaps=() if all(map(_MOVES_NO_DATA.fullmatch, unfilled)) else (_UNFILLED,),
    )


def with_early_sql(result: Result, statements: Sequence[str]) -> Result:
    """What ran as the node was compiled counts as its first pre-hooks."""
    node = evolve(result.node, pre_hooks=(*statements, *result.node.pre_hooks))
    return evolve(result, node=node, pre_hooks=(*statements, *result.pre_hooks))


def _is_hooks(sql: str, hooks: Sequence[str], node: Node, dialect: str | None) -> bool:
    """It has the words of a hook or of one of its branches, or writes a table dbt would not."""
    if not hooks or _DBTS_OWN.search(sql):
        return False
    branches = [part for hook in hooks for part in _TAG.split(hook) if _WRITES.match(part)]
    if any(_has_words_of(sql, text) for text in (*hooks, *branches)):
        return True
    if not any(map(_TEMPLATE.search, hooks)):
        return False
    found = analyze(sql, dialect)
    written = {each.parts[-1].lower() for each in found.datasets if each.name in found.outputs}
    return bool(written - {(node.identifier or "").lower()})


def _has_words_of(sql: str, hook: str) -> bool:
    pieces = [piece.strip() for piece in _TEMPLATE.split(hook)]
    position = 0
    for piece in pieces:
        if (position := sql.find(piece, position)) < 0:
            return False
        position += len(piece)
    return bool(pieces[0])


def _filled(hook: str, node: Node) -> str:
    def relation(call: re.Match[str]) -> str:
        names = re.findall(r"[\w.]+", call[2])
        found = [
            each.relation
            for each in node.upstreams
            if (each.resource_type == "source") == (call[1] == "source")
            and each.unique_id.endswith(".".join(["", *names]))
        ]
        return found[0] if len(found) == 1 else call[0]

    return _REFERENCE.sub(relation, _THIS.sub(lambda _: node.relation, hook))
