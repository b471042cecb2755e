"""Steps that dbt had no time to analyse, kept beside the spool for a later process to finish."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import fields
from datetime import datetime
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, frozen
from openlineage.client.event_v2 import RunEvent

from headwater.events import Redactor
from headwater.extractors.dbt.replay import Known
from headwater.extractors.dbt.runs import Runs
from headwater.extractors.dbt.secrets import Scrubber
from headwater.extractors.dbt.targets import Target
from headwater.extractors.dbt.values import Ending, Invocation, Result, Start
from headwater.lineage import Table, TableName
from headwater.lineage.catalog import best_match
from headwater.settings import Settings
from headwater.transports.durable import Durable, DurableConfig
from headwater.transports.spool import files

FORMAT = 1
_OUR_WORDS = (
    *("id", "run_id", "time", "started", "finished", "command", "dialect", "settings"),
    *("status", "resource_type", "language", "materialized", "strategy", "kind"),
)
log = logging.getLogger("headwater.dbt")


@frozen(kw_only=True)
class Backlog:
    invocation: Invocation
    target: Target
    settings: Settings
    """Those of the run: whoever finishes it may have others."""
    tables: list[Table]
    starts: list[Start]
    results: list[Result]
    ending: Ending

    def events(self) -> Iterator[RunEvent]:
        known = Known(_Tables(self.tables))
        runs = Runs(self.invocation, self.target, known, settings=self.settings)
        steps: list[Start | Result] = [*self.starts, *self.results]
        return known.events(runs, [*sorted(steps, key=_time), self.ending])


def keep(backlog: Backlog, config: DurableConfig, secrets: list[str]) -> Path:
    redactor, dialect = Redactor(secrets), backlog.target.dialect

    def redacted(_: Any, field: Any, value: Any) -> Any:
        if isinstance(value, datetime):
            return value.isoformat()
        if isinstance(value, Settings):
            every = {each.name: getattr(value, each.name) for each in fields(value)}
            return {name: dict(v) if isinstance(v, Mapping) else v for name, v in every.items()}
        if field and field.name in ("sql", "sql_header") and value:
            return redactor.sql(value, dialect)
        if field and field.name in ("pre_hooks", "post_hooks"):
            return [redactor.sql(each, dialect) for each in value]
        return redactor.text(value) if field and field.name == "message" else value

    plain = asdict(backlog, value_serializer=redacted)
    for node in filter(None, (step["node"] for step in (*plain["starts"], *plain["results"]))):
        node["run_id"] = backlog.invocation.run_id(node["unique_id"])
    plain = Scrubber(secrets, _OUR_WORDS)(plain)
    path = _folder(config) / f"{backlog.invocation.started:%Y%m%dT%H%M%S%f}.json"
    files.make_folder(path.parent)
    files.write_json(path, {"format": FORMAT, **plain}, sync=True)
    files.sync_folder(path.parent)
    return path


def finish_backlogs(config: DurableConfig, transport: Durable | None = None) -> None:
    """Spool the events of what earlier runs left for this transport. A bad file stays."""
    folder = _folder(config)
    if not any(folder.glob("*.json")):
        return
    transport = transport or Durable(evolve(config, budget=0))  # which only spools
    with files.locked(folder / "lock", 0) as lock:
        for path in sorted(folder.glob("*.json")) if lock is not None else ():
            try:
                transport.post(read(path).events())
                path.unlink()
            except (ValueError, OSError) as error:
                log.warning("headwater: %s cannot be finished: %s", path, error)


def read(path: Path) -> Backlog:
    from cattrs.preconf.json import make_converter

    converter, known = make_converter(), {each.name for each in fields(Settings)}
    converter.register_structure_hook(
        Settings, lambda values, _: Settings(**{key: values[key] for key in known & {*values}})
    )
    try:
        plain = json.loads(path.read_bytes())
        if (version := plain["format"]) == FORMAT:
            return converter.structure(plain, Backlog)
    except Exception as error:
        raise ValueError(f"the file is damaged ({type(error).__name__})") from None
    raise ValueError(f"it has format {version}, and this headwater reads {FORMAT}: upgrade it")


def _folder(config: DurableConfig) -> Path:
    """Named after the destinations, so that no other backend gets the events."""
    names = " ".join(sorted(each.name for each in config.destinations))
    return config.spool / "dbt-backlog" / hashlib.sha256(names.encode()).hexdigest()[:16]


def _time(step: Start | Result) -> datetime:
    return step.time if isinstance(step, Start) else step.finished


class _Tables:
    def __init__(self, tables: list[Table]) -> None:
        self._tables = {table.name: table for table in tables}

    def tables(self) -> list[TableName]:
        return list(self._tables)

    def table(self, name: TableName) -> Table | None:
        found = best_match(name, self._tables)
        return found[1] if found else None
