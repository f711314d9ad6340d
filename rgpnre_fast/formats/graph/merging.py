"""The base of the writers that merge names into nodes: facts, graphs and the page."""

from collections.abc import Mapping, Sequence

from ..writing import Writer
from .names import Names
from .verdicts import Verdict


class MergingWriter(Writer):
    """A format that merges names, and that `--aliases` and `--verdicts` apply to."""

    aliases: Mapping[str, str] = {}
    verdicts: Sequence[Verdict] = ()

    def names(self) -> Names:
        """New, empty names, for one call of `write`."""
        return Names(self.aliases, self.verdicts)
