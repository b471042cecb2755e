"""An invocation from dbt's `target/`: its run results and its manifest."""

from __future__ import annotations

import json
import logging
import re
from datetime import timedelta
from pathlib import Path
from typing import Any

from attrs import evolve

from headwater.extractors.dbt.profiles import target_of
from headwater.extractors.dbt.replay import REPORTED, Record, ReplayError, rows_of, time_of
from headwater.extractors.dbt.replay_hooks import with_early_sql, with_listed_hooks
from headwater.extractors.dbt.targets import Target
from headwater.extractors.dbt.values import Invocation, Node, Result
from headwater.settings.text_files import read_text

log = logging.getLogger("headwater.dbt")
_MAX_BYTES = 1024**3
_RUNS_SQL = re.compile(r"\b(?:run_query|call\s+statement)\s*\(")
_MAKES_A_TABLE = re.compile(r"\bcreate\s+(?:\w+\s+){0,4}?(?:table|view)\b", re.IGNORECASE)
_TEMPORARY = re.compile(
    r"\bcreate\s+(?:or\s+replace\s+)?(?:local\s+)?temp(?:orary)?\s+(?:table|view)\s+"
    r'(?:if\s+not\s+exists\s+)?(?!if\s)(\w+|"\w+")[\s(]',
    re.IGNORECASE,
)
_UNRECORDED = "the model makes a table with SQL that dbt's artifacts lack; replay the JSON log"


def read_artifact(path: Path) -> dict[str, Any]:
    try:
        artifact = json.loads(read_text(path, max_bytes=_MAX_BYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ReplayError(f"{path}: not JSON: {error}") from None
    if not isinstance(artifact, dict) or not isinstance(artifact.get("metadata"), dict):
        raise ReplayError(f"{path}: not one of dbt's artifacts")
    return artifact


def nodes_in(manifest: dict[str, Any]) -> dict[str, Any]:
    return {**manifest.get("sources", {}), **manifest.get("nodes", {})}


def record_in(folder: Path, project: Path, namespace: str | None) -> Record:
    ran = read_artifact(folder / "run_results.json")
    manifest = read_artifact(folder / "manifest.json")
    try:
        invocation = _invocation(ran, manifest)
        if not invocation.has_lineage:
            command = invocation.command + " --empty" * invocation.empty
            raise ReplayError(
                f"{folder}/run_results.json is from `dbt {command}`, which has no lineage; "
                "`dbt docs generate --no-compile` leaves a build's results in place"
            )
        if manifest["metadata"].get("invocation_id") != invocation.id:
            log.warning("manifest.json is from another invocation; its nodes may have changed")
        nodes = nodes_in(manifest)
        reported = [each for each in ran["results"] if each["unique_id"].startswith(REPORTED)]
        if lost := [each["unique_id"] for each in reported if each["unique_id"] not in nodes]:
            raise ReplayError(f"{folder}/manifest.json lacks {lost[0]}; use the run's own")
        written_at = ran["metadata"]["generated_at"]
        results = [_result(each, nodes, written_at, folder) for each in reported]
        adapter = manifest["metadata"]["adapter_type"]
        if namespace:
            databases = {each.node.database for each in results}
            only = databases.pop() if len(databases) == 1 else None
            target = Target.from_dict({"type": adapter, "database": only})
        else:
            target = target_of(project, ran["args"], adapter)
        failures = ("error", "fail", "partial success")
        return Record(
            invocation=invocation,
            target=target,
            results=results,
            finished=time_of(written_at),
            has_failed=any(each["status"] in failures for each in ran["results"]),
        )
    except (LookupError, TypeError, AttributeError) as error:
        raise ReplayError(f"{folder}: the artifacts are not as dbt writes them: {error}") from None


def _invocation(ran: dict[str, Any], manifest: dict[str, Any]) -> Invocation:
    about, arguments = ran["metadata"], ran["args"]
    if started := about.get("invocation_started_at"):
        time = time_of(started)
    else:
        time = time_of(about["generated_at"]) - timedelta(seconds=ran["elapsed_time"])
    return Invocation(
        id=about["invocation_id"],
        project=manifest["metadata"]["project_name"],
        command=arguments["which"],
        started=time,
        dbt_version=about["dbt_version"],
        empty=bool(arguments.get("empty")),
        full_refresh=bool(arguments.get("full_refresh")),
    )


def _result(result: dict[str, Any], nodes: dict[str, Any], written_at: str, folder: Path) -> Result:
    node = nodes[result["unique_id"]]
    if result.get("relation_name") not in (None, node.get("relation_name")):
        raise ReplayError(f"manifest.json puts {node['unique_id']} elsewhere; use the run's own")
    times = [t.get(key) for t in result["timing"] for key in ("started_at", "completed_at")]
    known = [time_of(time) for time in times if time] or [time_of(written_at)]
    code = result.get("compiled_code") or _batch_code(result, node, folder)
    ended = Result(
        node=Node.from_dict({**node, "compiled_code": code}, nodes),
        status=result["status"],
        started=min(known),
        finished=max(known),
        message=result.get("message") or "",
        rows=rows_of(result),
    )
    ended = with_listed_hooks(ended)
    source = str(node.get("raw_code") or "")
    if _RUNS_SQL.search(source) and _MAKES_A_TABLE.search(source):
        # What fills these is not known, but they must not be taken for real tables.
        made = [f"CREATE TEMPORARY TABLE {name}" for name in _TEMPORARY.findall(source)]
        ended = evolve(with_early_sql(ended, made), gaps=(*ended.gaps, _UNRECORDED))
    return ended


def _batch_code(result: dict[str, Any], node: dict[str, Any], folder: Path) -> str | None:
    """A microbatch model's SQL is only in a file for each batch, named after its start."""
    if not (batches := (result.get("batch_results") or {}).get("successful")):
        return None
    last = re.sub(r"\D", "", max(start for start, _ in batches))
    model = Path(node["original_file_path"]).with_suffix("")
    compiled = (folder / "compiled").resolve()
    own = (compiled / node["package_name"] / model).resolve()
    for path in sorted(own.glob("*.sql")) if own.is_relative_to(compiled) else ():
        if last.startswith(re.sub(r"\D", "", path.stem.removeprefix(model.name)) or "-"):
            return read_text(path, max_bytes=_MAX_BYTES)
    return None
