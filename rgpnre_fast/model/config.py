"""Everything about a model but its weights and its tokenizer."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ..schema import Groups, Relation
from ..text.passages import Reach

# `--help` reads this module, so what is slow to import is imported where it is used.
if TYPE_CHECKING:
    from tokenizers import Tokenizer

    from ..text.windows import Windower


@dataclass(frozen=True)
class HeadConfig:
    """The form of the three tables. The defaults are the shared head."""

    shared: bool = True
    """One query and key for all of a table's groups, rather than a projection for each group."""
    bias: Literal["none", "hidden", "query_key"] = "hidden"
    """What each group's row and column biases are linear in."""
    relation_vectors: bool = False
    """Add a learned vector for each relation to the hidden states that the link tables read."""
    link_rope: bool = True
    """RoPE in the link tables too. The entity table always has it."""
    by_type: bool = True
    """An entity group for each type, rather than for subjects and objects."""
    gate: bool = False
    """Predict each text's relations first, and skip the others."""
    width: int = 64


SHARED = HeadConfig()
GPLINKER = HeadConfig(shared=False, bias="none", link_rope=False, by_type=False)
RGPNRE = HeadConfig(bias="query_key", relation_vectors=True, by_type=False)

Scoring = Literal["weakest", "product"]
"""A triple's score: the lowest of its four probabilities, or its weaker span's times its weaker link's."""


def cell_threshold(threshold: float, scoring: Scoring) -> float:
    """The threshold for one span or link alone. Two that just reach it give a triple `threshold`."""
    return threshold**0.5 if scoring == "product" else threshold


@dataclass(frozen=True)
class ModelConfig:
    schema: tuple[Relation, ...]
    head: HeadConfig
    max_length: int
    """The window's size in tokens, in training and in prediction."""
    threshold: float = 0.5
    """A triple is kept when its score is above this."""
    titles: bool = False
    """Carry each text's title into all of its windows."""
    suppression: bool = False
    """Drop a doubtful triple that is another reading of a better one."""
    reach: Reach | None = field(default_factory=Reach)
    """None where labels cross passages, so that a text is read whole, in plain windows."""
    denying: tuple[str, ...] = ()
    """The predicates that the labels showed to state a denial themselves."""
    entity_types: tuple[str | None, ...] = ()
    """The types of the entities that the training data labelled in their own right."""
    entity_threshold: float | None = None
    """An entity is reported when its score is above this, or without it, above `cell_threshold`."""
    scoring: Scoring = "weakest"

    def denying_predicates(self) -> set[str]:
        from ..text.denials import names_a_denial

        return {*self.denying, *(row.predicate for row in self.schema if names_a_denial(row.predicate))}

    def groups(self) -> Groups:
        return Groups(self.schema, by_type=self.head.by_type, entity_types=self.entity_types)

    def windower(self, tokenizer: Tokenizer, *, capitals: bool) -> Windower:
        from ..text.windows import Windower

        return Windower(tokenizer, self.max_length, reach=self.reach, titles=self.titles, capitals=capitals)

    def check_length(self, limit: int) -> None:
        if self.max_length > limit:
            raise ValueError(f"max_length is {self.max_length}, and the encoder's limit is {limit}")
