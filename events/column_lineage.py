"""One output's edges as facets: what is certain in the standard one, the rest in ours."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from attrs import frozen
from openlineage.client.facet_v2 import DatasetFacet
from openlineage.client.facet_v2 import column_lineage_dataset as standard

from headwater.events.custom_facets import PRODUCER, ColumnLineageDetailsDatasetFacet
from headwater.events.disclosure import Disclosure
from headwater.events.naming import Identity
from headwater.lineage import Edge, Subtype

_MARQUEZ_CHARACTERS = 255


class _Link(NamedTuple):
    """An edge under the names and the text that may be published."""

    edge: Edge
    source: Identity
    field: str
    target: str | None
    description: str | None


@frozen
class ColumnLineage:
    identify: Callable[[str], Identity]
    column_name: Callable[[str], str]
    disclosure: Disclosure
    accept_assumed: bool

    def facets(self, edges: Iterable[Edge]) -> dict[str, DatasetFacet]:
        by_target: dict[str | None, list[_Link]] = {}
        details = []
        for edge in sorted(edges, key=_order):
            link = self._link(edge)
            doubts = self._doubts(edge)
            if not doubts:
                by_target.setdefault(link.target, []).append(link)
            if doubts or edge.source.path or edge.functions or edge.expands:
                details.append(self._detail(link, doubts))
        facets: dict[str, DatasetFacet] = {}
        if by_target:
            facets["columnLineage"] = standard.ColumnLineageDatasetFacet(
                fields={name: _column(links) for name, links in by_target.items() if name},
                dataset=_input_fields(by_target.get(None, ())),
                producer=PRODUCER,
            )
        if details:
            ours = ColumnLineageDetailsDatasetFacet(edges=details, producer=PRODUCER)
            facets[ours.KEY] = ours
        return facets

    def _link(self, edge: Edge) -> _Link:
        return _Link(
            edge,
            self.identify(edge.source.table),
            self.column_name(edge.source.column),
            edge.target.column and self.column_name(edge.target.column),
            self.disclosure.expression(edge),
        )

    def _doubts(self, edge: Edge) -> list[str]:
        doubts = []
        if not edge.certain:
            doubts.append("AMBIGUOUS")
        if edge.assumed and not self.accept_assumed:
            doubts.append("ASSUMED")
        if "*" in (edge.source.column, edge.target.column):
            doubts.append("STAR")
        return doubts

    def _detail(self, link: _Link, doubts: list[str]) -> dict[str, Any]:
        edge = link.edge
        return {
            "namespace": link.source.namespace,
            "name": link.source.name,
            "field": link.field,
            "path": [self.column_name(key) for key in edge.source.path],
            "outputField": link.target,
            "type": edge.type,
            "subtype": edge.subtype.value,
            "description": link.description,
            "masking": edge.masking,
            "expands": edge.expands,
            "functions": [self.column_name(name) for name in edge.functions],
            "doubts": doubts,
        }


def _order(edge: Edge) -> tuple[object, ...]:
    source = edge.source
    place = (edge.target.column or "", source.table, source.column, source.path)
    return (*place, edge.type, edge.subtype, edge.masking, edge.certain, edge.assumed)


def _column(links: list[_Link]) -> standard.Fields:
    """With the deprecated fields, which are the only ones that Marquez reads."""
    values = [link for link in links if link.edge.type == "DIRECT"] or links
    kind = None
    if all(link.edge.masking for link in values):
        kind = "MASKED"
    elif all(link.edge.subtype is Subtype.IDENTITY for link in links):
        kind = "IDENTITY"
    text = "; ".join(dict.fromkeys(link.description for link in values if link.description))
    if len(text) > _MARQUEZ_CHARACTERS:
        text = text[: _MARQUEZ_CHARACTERS - 3] + "..."
    return standard.Fields(
        inputFields=_input_fields(links),
        transformationType=kind,
        transformationDescription=text or None,
    )


def _input_fields(links: Iterable[_Link]) -> list[standard.InputField]:
    ways: dict[tuple[Identity, str], dict[tuple[str, str, str | None, bool], None]] = {}
    for link in links:
        edge = link.edge
        way = (edge.type, edge.subtype.value, link.description, edge.masking)
        ways.setdefault((link.source, link.field), {})[way] = None
    return [
        standard.InputField(*source, field, [standard.Transformation(*way) for way in found])
        for (source, field), found in ways.items()
    ]
