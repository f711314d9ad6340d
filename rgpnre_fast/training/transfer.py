"""Continuing from a trained model: learning new relations without forgetting those that the data lacks."""

import dataclasses
from collections.abc import Iterable, Sequence, Set

import torch

from ..model.batches import Batch, Gold
from ..model.network import Model
from ..predict.extractor import Extractor
from ..records import Record, fully_labelled, partly_labelled
from ..schema import Relation, entity_types_of, schema_of
from .methods.freezing import Freezing


@torch.no_grad()
def extend_model(
    old: Model,
    schema: Sequence[Relation],
    *,
    max_length: int,
    gate: bool,
    titles: bool,
    entity_types: Sequence[str | None] = (),
) -> Model:
    """The model `old`, extended to `schema`. The new rows' weights start as a new model's do."""
    config = dataclasses.replace(
        old.config,
        schema=tuple(schema),
        head=dataclasses.replace(old.config.head, gate=gate),
        max_length=max_length,
        entity_types=tuple(dict.fromkeys((*old.config.entity_types, *entity_types))),
        titles=titles or old.config.titles,
    )
    model = Model(config, old.encoder, old.windower.tokenizer)
    # Groups lie along each weight's first axis. The old link groups come first, but entity groups may move.
    trained, shared = dict(old.heads.named_parameters()), model.heads.shared_parameters()
    moved = [model.groups.entities[name] for name in old.groups.entities]
    for name, weight in model.heads.named_parameters():
        if name.startswith("entity.") and weight not in shared:
            weight.view(len(model.groups.entities), -1)[moved] = trained[name].view(len(moved), -1)
        elif name in trained:
            weight[: len(trained[name])] = trained[name]
    if model.heads.gate is not None and old.heads.gate is None:
        # A new gate starts open, or it would shut out relations that the data never teaches it.
        model.heads.gate.weight.zero_()
    return model


def relations_lacking(old: Model, records: Sequence[Record]) -> set[Relation]:
    """The model's relations that no label is about. A partial label counts for its whole predicate."""
    checked = {t.predicate for one in partly_labelled(records) for t in one.triples + one.false_triples}
    return {row for row in old.config.schema if row.predicate not in checked} - set(schema_of(records))


def with_old_labels(records: Sequence[Record], old: Model, device: torch.device) -> Sequence[Record]:
    """The records with what `old` finds of the relations and entity types that the fully labelled ones lack.

    Those would otherwise be negatives. A record that labels only triples lacks every type.
    """
    complete = fully_labelled(records)
    lacking = relations_lacking(old, complete)
    known = set(old.config.entity_types)
    unlabelled = known - set(entity_types_of(complete))
    lacks_entities = bool(known) and (bool(unlabelled) or any(one.entities is None for one in complete))
    if not lacking and not lacks_entities:
        return records

    def completed(record: Record, found: Record) -> Record:
        types = known if record.entities is None else unlabelled
        triples = tuple(triple for triple in found.triples if Relation.of(triple) in lacking)
        entities = tuple(entity for entity in found.entities or () if entity.type in types)
        return dataclasses.replace(
            record, triples=record.triples + triples, entities=(record.entities or ()) + entities
        )

    found = Extractor(old, device=device).stream(complete, entities=lacks_entities)
    return [*map(completed, complete, found), *partly_labelled(records)]


class FrozenGroups(Freezing):
    """Leaves alone the weights of every group that only the lacking relations use."""

    def __init__(self, model: Model, lacking: Set[Relation], entity_types: Iterable[str | None]) -> None:
        shared = model.heads.shared_parameters()
        super().__init__(
            model, {name: one for name, one in model.heads.named_parameters() if one not in shared}
        )
        rows = [row for relation, row in model.groups.rows.items() if relation not in lacking]
        self._used_entities = torch.tensor(
            [
                *(group for row in rows for group in row[::2]),
                *(model.groups.types[one] for one in entity_types),
            ]
        )
        self._used_links = torch.tensor([row[1] for row in rows])

    def start(self, single_windows: Iterable[tuple[Batch, Gold]]) -> None:
        groups = self.model.groups
        entities = torch.isin(torch.arange(len(groups.entities)), self._used_entities, invert=True)
        links = torch.isin(torch.arange(len(groups.links)), self._used_links, invert=True)
        for name, weight in self.weights.items():
            frozen = entities if name.startswith("entity.") else links
            self.freeze(name, frozen.repeat_interleave(weight.numel() // len(frozen)))
