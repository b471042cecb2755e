"""Goes through a script statement by statement, choosing a rule by each one's first word."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from headwater.lineage.result import Cause
from headwater.lineage.text import clients, control, dynamic, routines, tsql, variables
from headwater.lineage.text.lexer import BATCH_END, CLIENT
from headwater.lineage.text.masks import MASK, unmask
from headwater.lineage.text.piece import Role
from headwater.lineage.text.placeholders import describe
from headwater.lineage.text.reader import PATH, Reader, outermost, pattern, raw
from headwater.lineage.text.script import Draft

_START = re.compile(r"[\s;]*([\w$#]+|.?)", re.S)
_AT_END = re.compile(rf"\s*(?:[;{BATCH_END}]|$)")
_OPENS_ROUTINE = ("CREATE", "REPLACE", "DO", "EXECUTE")
_NO_ROUTINE = re.compile(r"CREATE\s+(?:\w+\s+){1,3}?(?:TABLE|VIEW)\s+IF\s+NOT\s+EXISTS\b")
_LABEL = (
    r"<<\s*\w+\s*>>|\w+\s*:(?=\s*(?:BEGIN|LOOP|WHILE|REPEAT|FOR)\b)|#VARIABLE_CONFLICT\s+\w+"
    r"|(?:BEFORE|AFTER)\s+(?:EACH\s+ROW|STATEMENT)\s+IS\b"
)
_OWN_STATEMENTS = frozenset({"COMMIT", "ROLLBACK", "SELECT", "WITH", "VALUES"})
_SILENT_CALLS = ("DBMS_OUTPUT.", "DBMS_STATS.", "DBMS_LOCK.", "RAISE_APPLICATION_ERROR")
_NO_DATA = (
    "RAISE RAISERROR THROW PRINT SIGNAL RESIGNAL EXIT CONTINUE BREAK LEAVE ITERATE GOTO NULL CLOSE "
    "GET ASSERT WAITFOR PIPE MOVE"
)
_RULES: dict[str, Callable[[Reader], bool]] = {
    **dict.fromkeys(_NO_DATA.split(), control.no_data),
    **dict.fromkeys(("CREATE", "ALTER", "REPLACE"), routines.routine),
    **dict.fromkeys(("ELSIF", "ELSEIF", "WHEN"), control.next_branch),
    **dict.fromkeys(("EXEC", "EXECUTE", "SP_EXECUTESQL"), dynamic.execute),
    **dict.fromkeys(("FOR", "FOREACH"), control.for_),
    **dict.fromkeys(("LOOP", "REPEAT"), control.loop),
    "BEGIN": control.begin,
    "CASE": control.case,
    "DECLARE": control.declare,
    "DO": dynamic.do,
    "ELSE": control.else_,
    "END": control.end,
    "EXCEPTION": control.exception,
    "FETCH": variables.fetch,
    "FORALL": control.forall,
    "IF": control.if_,
    "LET": variables.declare_statement,
    "OPEN": variables.open_statement,
    "PERFORM": control.perform,
    "PREPARE": dynamic.prepare,
    "RETURN": control.return_,
    "SET": variables.set_statement,
    "UNTIL": control.until,
    "WHILE": control.while_,
}


def walk(reader: Reader) -> Iterator[Draft]:
    block = 0
    while (first := _START.match(reader.code, reader.at)) and first[1]:
        reader.script.check()
        reader.at = first.start(1)
        in_branch = reader.next_is_branch
        _step(reader, first[1])
        reader.at = max(reader.at, first.start(1) + 1)
        if not block and not reader.level and (reader.blocks or first[1] in _OPENS_ROUTINE):
            is_plain = not reader.blocks and _NO_ROUTINE.match(reader.code, first.start(1))
            block = 0 if is_plain else first.end()
        found, reader.found = reader.found, []
        for drafts in found:
            for draft in drafts:
                draft.block = block or draft.block
                yield draft
        if not reader.blocks and _AT_END.match(reader.code, reader.at):
            block = 0
        if in_branch and first[1] not in ("IF", "ELSE", "WHILE"):
            reader.next_is_branch = False
            reader.script.constants.clear()


def _step(reader: Reader, word: str) -> None:
    if word == BATCH_END:
        reader.blocks.clear()
        reader.trigger_table = None
    elif word == CLIENT:
        _client_command(reader)
    elif reader.blocks and reader.blocks[-1].declaring and word not in ("BEGIN", "END", "DECLARE"):
        is_routine = word in ("PROCEDURE", "FUNCTION") and routines.routine(reader)
        if not is_routine and not _label(reader, word):
            variables.declaration(reader, reader.statement())
    elif word in ("SELECT", "INSERT", "WITH") or not _procedural(reader, word):
        _plain(reader, word)


def _label(reader: Reader, word: str) -> bool:
    if word in ("BEFORE", "AFTER") and reader.take(_LABEL):
        reader.open(declaring=True)  # a part of a compound trigger
        return True
    return bool(reader.take(_LABEL) or (reader.is_tsql and reader.take(r"\w+:(?!:)")))


def _procedural(reader: Reader, word: str) -> bool:
    rule = _RULES.get(word)
    if rule is None:
        return _label(reader, word) or variables.assignment(reader) or _template(reader, word)
    if word == "GET" and not reader.peek(r"GET\s+(?:\w+\s+)?DIAGNOSTICS\b"):
        return False  # Snowflake's GET moves files
    if reader.blocks and reader.peek(r"\w+\s*:="):
        return variables.assignment(reader)
    return rule(reader)


def _template(reader: Reader, word: str) -> bool:
    """A template that stands for whole statements, or for what comes before one."""
    if not MASK.fullmatch(word) and not reader.peek(r"\{\w*\}"):
        return False
    found = reader.peek(r"\w+|\{\w*\}")
    if not found:
        return False
    source = reader.source.cut(*found.span())
    template = describe(unmask(source.text, reader.script.masks.texts))
    reader.at = found.end()
    if not reader.peek(r"\s*(?:SELECT|WITH|INSERT|UPDATE|DELETE|MERGE|CREATE|DROP|TRUNCATE|__HW)"):
        reader.at = reader.end()
    reader.lose(source, Cause.DYNAMIC, f"the SQL that {template} stands for is not known")
    return True


def _plain(reader: Reader, word: str) -> None:
    if word == "CREATE" and reader.peek(r"CREATE\s+(?:OR\s+REPLACE\s+)?RULE\b"):
        _rule(reader)
        return
    statement = reader.statement()
    if reader.is_tsql and reader.trigger_table:
        statement = tsql.name_trigger_rows(statement, reader.trigger_table)
    if reader.script.records and reader.dialect == "oracle":
        statement = variables.with_plain_records(reader, statement)
    if variables.into_variables(reader, statement):
        return
    is_call = reader.blocks and reader.dialect == "oracle" and word not in _OWN_STATEMENTS
    if is_call and (call := pattern(rf"{PATH}\s*(\(|$)").match(statement.code)):
        if not statement.code.startswith(_SILENT_CALLS):
            end = len(statement.code)
            reader.emit(
                Role.STATEMENT, statement.edit([(0, 0, "CALL "), (end, end, "()" * (not call[1]))])
            )
        return
    is_result = reader.in_function and word in ("SELECT", "WITH") and "INSERT" not in statement.code
    reader.emit(Role.READ if is_result else Role.STATEMENT, statement)


def _rule(reader: Reader) -> None:
    """The actions of a PostgreSQL rule have semicolons between them, inside parentheses."""
    end = reader.terminator()
    actions = pattern(r"\bDO\s+(?:ALSO\s+|INSTEAD\s+)?\(").search(reader.code, reader.at, end)
    closing = actions and next(outermost(reader.code, r"\)", reader.script, actions.end()), None)
    start, reader.at = reader.at, closing.end() if closing else end
    reader.emit(Role.STATEMENT, reader.source.cut(start, reader.at))


def _client_command(reader: Reader) -> None:
    text, start = reader.source.text, reader.at
    blank = pattern(r".[ ]*").match(reader.code, start)
    line = raw(reader.source.cut(start, blank.end() if blank else start + 1))
    line = line.cut(0, len(line.text.partition("\n")[0])).strip()
    reader.at += 1
    if text[start : start + 5].lower() == "\\copy":
        reader.descend(dynamic.scanned(line.cut(1), reader.script))
    elif line.text.lower().startswith("\\gexec"):
        reader.lose(line, Cause.DYNAMIC, dynamic.COMPUTED)
    elif call := re.match(r"EXEC\s+(?=\S)", line.text, re.I):
        body = dynamic.scanned(line.edit([(0, call.end(), "BEGIN ")]), reader.script)
        reader.descend(body)
    elif message := clients.loss(line.text):
        reader.lose(line, Cause.UNSUPPORTED, message)
