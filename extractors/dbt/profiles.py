"""The database that a past run used. dbt's artifacts do not name it, so its profile is read."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from headwater.extractors.dbt.project import Project, rendered
from headwater.extractors.dbt.project_yaml import ProjectError, YamlFile
from headwater.extractors.dbt.replay import ReplayError
from headwater.extractors.dbt.targets import Target, kind_of

_PLACE = (
    *("type", "host", "server", "port", "path", "account", "region_name"),
    *("database", "dbname", "search_path"),
)


def target_of(project: Path, arguments: Mapping[str, Any], adapter: str) -> Target:
    """`arguments` are the run's own, from its results."""
    try:
        output = _output(project, arguments)
        place = {key: rendered(str(output[key])) for key in _PLACE if output.get(key)}
        attached = [_entry(each) for each in output.get("attach") or () if isinstance(each, dict)]
        if place.get("type") != adapter:
            raise ProjectError(f"the profile is for {place.get('type')}, the run for {adapter}")
    except ProjectError as error:
        raise ReplayError(
            f"the run's database is not known: {error}. Give --project-dir, or --namespace"
        ) from None
    if adapter == "duckdb":
        place.setdefault("database", Path(place.get("path", "memory")).stem.strip(":"))
    return Target.from_dict({**place, "attach": attached}, project.resolve())


def _entry(attached: Mapping[str, Any]) -> dict[str, Any]:
    """A connection string's password need not be set for a replay."""
    try:
        found = {key: rendered(str(attached.get(key) or "")) for key in ("alias", "path")}
        return found | {"type": rendered(kind_of(attached))}
    except ProjectError:
        return {"alias": attached.get("alias"), "path": ""}


def _output(project: Path, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    name = arguments.get("profile") or rendered(str(Project.at(project).settings.get("profile")))
    folders = [os.environ.get("DBT_PROFILES_DIR"), arguments.get("profiles_dir"), project, "~/.dbt"]
    files = (Path(folder, "profiles.yml").expanduser() for folder in folders if folder)
    if not (file := next(filter(Path.is_file, files), None)):
        raise ProjectError("there is no profiles.yml")
    try:
        profile = YamlFile.read(file).data()[name]
        target = arguments.get("target") or rendered(str(profile.get("target", "default")))
        return dict(profile["outputs"][target])
    except (KeyError, TypeError, AttributeError):
        raise ProjectError(f"{file} lacks the run's target in the profile {name}") from None
