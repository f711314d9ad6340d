"""The table of aliases: other names for a thing, which the user gives or the texts define."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...errors import InputError
from ..fields import filled, located
from .spelling import normalise

logger = logging.getLogger(__name__)

ALIAS_COLUMNS = ("alias", "name")


def alias_rows(abbreviations: Counter[tuple[str, str]]) -> Iterator[Sequence[object]]:
    """The table of abbreviations, in which the names of one abbreviation come together."""
    spellings: dict[tuple[str, str], Counter[tuple[str, str]]] = defaultdict(Counter)
    for (alias, name), texts in abbreviations.items():
        spellings[normalise(alias), normalise(name)][alias, name] = texts
    yield *ALIAS_COLUMNS, "texts"
    for _, found in sorted(spellings.items()):
        yield *found.most_common(1)[0][0], found.total()


def read_aliases(rows: Iterable[tuple[Mapping[str, str], str]]) -> dict[str, str]:
    """The name that each normalised alias stands for in the end. It is empty for one that is never merged."""
    given: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
    for cells, source in rows:
        alias, name = located(source, filled, cells["alias"], "the alias"), cells["name"].strip()
        given[normalise(alias)].setdefault(normalise(name), (name, source))
    direct = {}
    for alias, names in given.items():
        direct[alias], *others = names.values()
        if others:
            logger.warning(
                f"{others[0][1]}: its alias has another name at {direct.pop(alias)[1]}, "
                "so it is merged only where a text defines it"
            )
    return {alias: _last_name(alias, direct) for alias in direct}


def _last_name(alias: str, direct: Mapping[str, tuple[str, str]]) -> str:
    """The name at the end of an alias's chain, as its own name may be an alias too."""
    passed = [alias]
    name, source = direct[alias]
    while (key := normalise(name)) != passed[-1] and key in direct and direct[key][0]:
        if key in passed:
            raise InputError(f"{source}: the aliases lead in a circle; delete one of its rows")
        passed.append(key)
        name, source = direct[key]
    return name
