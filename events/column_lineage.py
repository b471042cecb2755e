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
from headwater.lineage import Edge

_MARQUEZ_CHARACTERS = 255


class _Link(NamedTuple):
    """An edge under the names and the text that may be published."""

    edge: Edge
    source: Identity
    field: str
    target: str | None
    way: tuple[str, str, str | None, bool]
    """The arguments of a `Transformation`."""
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
        source, column = edge.source, edge.target.column
        description = self.disclosure.expression(edge)
        return _Link(
            edge,
            self.identify(source.table),
            self.column_name(source.column),
            column and self.column_name(column),
            (edge.type, edge.subtype.value, description, edge.masking),
            description,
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
    values = [link for link in links if link.way[0] == "DIRECT"] or links
    is_masked = True
    texts: dict[str, None] = {}
    for link in values:
        is_masked &= link.edge.masking
        if link.description:
            texts[link.description] = None
    kind = None
    if is_masked:
        kind = "MASKED"
    elif {link.way[1] for link in links} == {"IDENTITY"}:
        kind = "IDENTITY"
    text = "; ".join(texts)
    if len(text) > _MARQUEZ_CHARACTERS:
        text = text[: _MARQUEZ_CHARACTERS - 3] + "..."
    return standard.Fields(
        inputFields=_input_fields(links),
        transformationType=kind,
        transformationDescription=text or None,
    )


def _input_fields(links: Iterable[_Link]) -> list[standard.InputField]:
    fields: dict[tuple[Identity, str], standard.InputField] = {}
    seen = set()
    for _, source, field, _, way, _ in links:
        if (known := fields.get(place := (source, field))) is None:
            fields[place] = standard.InputField(*source, field, [standard.Transformation(*way)])
        elif (place, way) not in seen and known.transformations:
            known.transformations.append(standard.Transformation(*way))
        seen.add((place, way))
    return list(fields.values())
