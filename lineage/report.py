"""Assembles the result once the script has ended and every table has its last name."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, groupby

from headwater.lineage.flow.edges import Flow, edges_of
from headwater.lineage.flow.stored import Stored
from headwater.lineage.result import Edge, Lineage, Note, Problem, StatementLineage, Write
from headwater.lineage.statement import Statement


class _Lines:
    def __init__(self, sql: str) -> None:
        # Each line break ends in a line feed, and every offset stays what it was.
        self._sql = sql.replace("\r\n", " \n").replace("\r", "\n") if "\r" in sql else sql
        self._at, self._line, self._start = 0, 1, 0

    def locate(self, offset: int) -> tuple[int, int]:
        """Counts from the last place asked for: a script can have millions of lines."""
        if not offset:
            return 1, 1
        if offset >= self._at:
            self._line += self._sql.count("\n", self._at, offset)
            self._start = max(self._start, self._sql.rfind("\n", self._at, offset) + 1)
        elif offset < self._start:
            self._line -= self._sql.count("\n", offset, self._at)
            self._start = self._sql.rfind("\n", 0, offset) + 1
        self._at = offset
        return self._line, offset - self._start + 1


def report(sql: str, statements: Sequence[Statement]) -> Lineage:
    lines = _Lines(sql)
    if any(change.table.renamed for statement in statements for change in statement.changes):
        for statement in statements:
            statement.flows = list(map(_under_last_names, statement.flows))
    each = tuple([_statement(index, s, sql, lines) for index, s in enumerate(statements)])
    tables: dict[str, Stored] = {}
    for statement in statements:
        for table in statement.inputs:
            tables[table.name] = table
        for change in statement.changes:
            tables[change.table.name] = change.table
    datasets = tuple([tables[name].dataset() for name in sorted(tables)])
    if len(each) == 1:
        only = each[0]
        findings = only.inputs, only.writes, only.edges, only.problems, only.notes
        return Lineage(*findings, each, datasets)
    return Lineage(
        inputs=tuple(sorted({name for found in each for name in found.inputs})),
        writes=tuple([write for found in each for write in found.writes]),
        edges=_all_edges(statements, each),
        problems=tuple([problem for found in each for problem in found.problems]),
        notes=tuple([note for found in each for note in found.notes]),
        statements=each,
        datasets=datasets,
        attachments=tuple(filter(None, statements[0].session.attached.values() if each else ())),
    )


def _under_last_names(flow: Flow) -> Flow:
    target, column, origins = flow
    renamed = {
        (table, table.renamed.get(name, name), path, subtype, flags): trail
        for (table, name, path, subtype, flags), trail in origins.items()
    }
    return target, target.renamed.get(column, column) if target and column else column, renamed


def _all_edges(
    statements: Sequence[Statement], each: Sequence[StatementLineage]
) -> tuple[Edge, ...]:
    """Only the edges into a table that several statements fill need merging."""
    writers: dict[str, list[tuple[Edge, ...]]] = {}
    for found in each:
        for table, edges in groupby(found.edges, lambda edge: edge.target.table or ""):
            writers.setdefault(table, []).append(tuple(edges))
    flows: dict[str, list[Flow]] = {table: [] for table in writers if len(writers[table]) > 1}
    for flow in (flow for statement in statements for flow in statement.flows):
        if (table := flow[0].name if flow[0] else "") in flows:
            flows[table].append(flow)
    return tuple(
        chain.from_iterable(
            edges_of(flows[table]) if table in flows else writers[table][0]
            for table in sorted(writers)
        )
    )


def _statement(index: int, statement: Statement, sql: str, lines: _Lines) -> StatementLineage:
    piece = statement.piece
    return StatementLineage(
        inputs=tuple(sorted({table.name for table in statement.inputs})),
        writes=tuple(dict.fromkeys(Write(c.table.name, *c[1:]) for c in statement.changes)),
        edges=edges_of(statement.flows),
        problems=tuple(
            Problem(index, message, cause, *lines.locate(piece.locate(at) if at else piece.start))
            for message, (cause, at) in statement.problems.items()
        ),
        notes=tuple([Note(index, message) for message in statement.notes]),
        index=index,
        line=lines.locate(piece.start)[0],
        sql=sql[piece.start : piece.end],
    )
