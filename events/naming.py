"""A dataset's OpenLineage namespace and name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from headwater.events.redaction import Redactor
from headwater.lineage import Dataset, DatasetKind
from headwater.lineage.attachments import Attachment, database_in
from headwater.settings import Settings

_URI = re.compile(r"([a-z][a-z0-9+.-]+):(?://([^/]*)|(?=/))(.*)", re.IGNORECASE | re.DOTALL)
# A secret key in `user:password@` can hold slashes; `host:8020/a@b` is a port and a path.
_LOGIN = re.compile(r"(?<=://)[^/:@]*:(?!\d+/)(?:[^@]*@)(?:[^/@]*@)*")
_SCHEMES = {"s3a": "s3", "s3n": "s3", "gcs": "gs"}
_OBJECT_STORES = frozenset({"s3", "gs", "r2", "oss", "az", "azure"})
_CONTAINER_STORES = frozenset({"abfs", "abfss", "wasb", "wasbs"})
_SERVICES = ("md:", "motherduck:")


class Identity(NamedTuple):
    namespace: str
    name: str


def database_file_namespace(scheme: str, path: str | os.PathLike[str]) -> str:
    """The namespace of an embedded database, such as `duckdb:///data/shop.duckdb`."""
    text = _without_query(os.fspath(path)) or ":memory:"
    if text.startswith("file:"):
        text = re.sub("^file:(//(?=/))?", "", text)
    if not text.startswith((":memory:", *_SERVICES)) and "://" not in text:
        text = Path(text).expanduser().resolve().as_posix()
    # A secret that was hidden before it was spelled reads like one that was hidden after.
    return f"{scheme}://" + "***".join(map(in_a_namespace, _without_login(text).split("***")))


def in_a_namespace(text: str) -> str:
    """Marquez refuses a namespace with spaces, accents or percent signs."""
    return quote(os.fsencode(text), safe="/:@").replace("~", "%7E").replace("%", "+")


def _without_query(location: str) -> str:
    """Drop `?key=value`, which holds tokens and says nothing of identity. A lone `?` is a glob."""
    start, _, query = location.partition("?")
    return start if "=" in query.partition("/")[0] or start.startswith("http") else location


def _without_login(location: str) -> str:
    start = location.find("://")
    login = _LOGIN.match(location, start + 3) if start >= 0 else None
    return location[: login.start()] + location[login.end() :] if login else location


def _file_identity(location: str) -> Identity:
    uri = _URI.fullmatch(_without_query(_without_login(location)))
    if uri is None:
        return Identity("file", location)
    scheme, host, path = uri[1].lower(), uri[2] or "", uri[3]
    scheme = _SCHEMES.get(scheme, scheme)
    if scheme not in _CONTAINER_STORES:
        host = host.rpartition("@")[2]
    if scheme in _OBJECT_STORES or scheme in _CONTAINER_STORES:
        path = path.lstrip("/")
    return Identity(f"{scheme}://{host}" if host else scheme, path.rstrip("/") or "/")


def _overridden(name: str, overrides: Mapping[str, str]) -> str:
    for old in sorted(overrides, key=len, reverse=True):
        if name.startswith(old) and (old[-1] in "./" or name[len(old) :][:1] in ("", ".", "/")):
            return overrides[old] + name[len(old) :]
    return name


class Naming:
    """Names the datasets of one database, and the files that its SQL touches."""

    def __init__(
        self,
        namespace: str,
        datasets: Mapping[str, Dataset],
        settings: Settings,
        redactor: Redactor,
        attachments: Iterable[Attachment] = (),
    ) -> None:
        self._attached = {each.alias: each for each in attachments}
        self._namespace = _without_query(_without_login(namespace))
        self._datasets = datasets
        self._settings = settings
        self._redactor = redactor
        self._known: dict[str, Identity] = {}

    def __call__(self, table: str) -> Identity:
        if table not in self._known:
            self._known[table] = self._identify(table)
        return self._known[table]

    def _in_attached_file(self, table: str) -> Identity | None:
        """As a connection to that file would name it."""
        alias, _, rest = table.partition(".")
        if not rest or (file := self._attached.get(alias.lower())) is None:
            return None
        if not self._namespace.startswith("sqlite:") and "." not in rest:
            return None  # in DuckDB that is a schema, named before the file was attached
        if file.kind == "sqlite":
            name = rest.removeprefix("main.")
        else:
            name = f"{database_in(Path(file.path).expanduser().resolve().name)}.{rest}"
        return Identity(database_file_namespace(file.kind, file.path), name)

    def _identify(self, table: str) -> Identity:
        dataset = self._datasets.get(table)
        if dataset and dataset.kind is DatasetKind.FILE:
            namespace, name = _file_identity(table)
            name = self._redactor.location(name)
        else:
            namespace, name = self._in_attached_file(table) or (self._namespace, table)
            name = self._redactor.name(name)
        namespace = self._redactor.name(namespace)
        return Identity(
            self._settings.namespace_overrides.get(namespace, namespace),
            _overridden(name, self._settings.name_overrides),
        )
