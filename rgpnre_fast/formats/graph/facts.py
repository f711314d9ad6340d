"""Each fact once across all texts, with its support and its best evidence."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...records import Record, Triple
from ..writing import source_id
from .evidence import Sentences
from .names import FactKey, Names


@dataclass(slots=True)
class Fact:
    texts: int = 0
    """How many texts assert the fact."""
    denied: int = 0
    """How many texts deny the fact, and do not assert it too."""
    checked: bool = False
    """Whether the fact was ticked. A tick on a denial does not vouch for an assertion found later."""
    score: float = 0.0
    """This field and those below describe the best assertion, or the best denial if there is none."""
    evidence: str = ""
    source: str = ""
    spellings: tuple[str, str] = ("", "")
    """The subject and the object as `evidence` spells them."""
    types: tuple[str | None, str | None] = (None, None)

    def support(self) -> dict[str, Any]:
        """The fact's counts, score and evidence, by their names in tables and graphs."""
        counts = {"texts": self.texts, "denied": self.denied, "score": float(round(self.score, 4))}
        return counts | {"evidence": self.evidence, "source": self.source}


def gather_facts(records: Iterable[Record], names: Names) -> dict[FactKey, Fact]:
    """The records' facts, the best supported first. No record is kept, and each is added to `names`."""
    facts: dict[FactKey, Fact] = {}
    for number, merged in enumerate(names.add_all(records), 1):
        sentences = Sentences(merged.record.text)
        links = filter(merged.is_link, merged.record.triples)
        best = {merged.fact(triple): triple for triple in sorted(links, key=_strength)}
        for key, triple in best.items():
            fact = facts.get(key) or facts.setdefault(key, Fact())
            if not fact.source or _strength(triple) > (fact.texts > 0, fact.score):
                fact.score, fact.evidence = triple.score, sentences.evidence(triple)
                fact.source = source_id(merged.record, number)
                fact.spellings = triple.subject.name, triple.object.name
                fact.types = triple.subject.type, triple.object.type
            fact.texts += not triple.negated
            fact.denied += triple.negated
    for key in facts.keys() & names.verdicts.keys():
        facts[key].checked = names.verdicts[key].is_denial == (facts[key].texts == 0)
    return dict(sorted(facts.items(), key=lambda one: (-one[1].texts, -one[1].score)))


def link_label(predicate: str, negated: bool) -> str:
    """A link's name in a graph, where a denial must not be taken for a fact."""
    return f"NOT_{predicate}" if negated else predicate


def _strength(triple: Triple) -> tuple[bool, float]:
    return not triple.negated, triple.score
