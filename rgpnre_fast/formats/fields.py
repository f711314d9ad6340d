"""Checked access to parsed JSON. These errors name the cause; `located` adds the file and the line."""

import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, get_args

from ..errors import InputError
from ..records import Entity, LabelledBy, Record, bad_record
from ..text.lines import unwrap
from .stream import is_writable

T = TypeVar("T")
Json = dict[str, Any]

NO_RELATION = frozenset({"None", "none", "NONE", "NA", "N/A", "no_relation"})
"""The predicates by which corpora say that a pair of entities is not related."""

TEXT_ADVICE = "if the text has another name, give it with --text-field"

FOREIGN_ENTITIES = "entities_from_input"
"""Marks a result whose `entities` is a field of its input, but has the form of ours."""

_MAKERS = get_args(LabelledBy)
_ENTITY_KEYS = {"text", "start", "end", "type", "score"}
_KINDS = {str: "a string", int: "a whole number", list: "a list", dict: "an object", bool: "true or false"}


def located(source: str, convert: Callable[..., T], *arguments: Any) -> T:
    """`convert(*arguments)`, with `source` put before the message of any InputError."""
    try:
        return convert(*arguments)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def checked(value: Any, kind: type[T], what: str) -> T:
    if type(value) is not kind:
        raise InputError(f"{what} must be {_KINDS[kind]}, not {reprlib.repr(value)}")
    return value


def required(item: Any, key: str, kind: type[T]) -> T:
    if type(item) is not dict:
        raise InputError(f'expected an object with "{key}", not {reprlib.repr(item)}')
    if key not in item:
        raise InputError(f'"{key}" is missing; {describe_keys(item)}')
    value = item[key]
    return value if type(value) is kind else checked(value, kind, f'"{key}"')


def text_of(item: Any) -> str:
    """A record's `text`."""
    if type(item) is dict and "text" not in item:
        raise InputError(f'"text" is missing; {describe_keys(item)}; {TEXT_ADVICE}')
    return required(item, "text", str)


def optional(item: Json, key: str, kind: type[T]) -> T | None:
    value = item.get(key)
    return value if value is None or type(value) is kind else checked(value, kind, f'"{key}"')


def filled(value: Any, what: str) -> str:
    """`value`, which must be a string that is not blank."""
    if not checked(value, str, what).strip():
        raise InputError(f"{what} is empty")
    return value


def describe_keys(item: Json) -> str:
    return f"the fields found are {reprlib.repr(list(item))}"


def others(item: Mapping[str, Any], *keys: str) -> Json:
    left = dict(item)
    for key in keys:
        left.pop(key, None)
    return left


def intact_fields(item: Any) -> Json:
    """A damaged record's fields, such as its `id`, that are sure to be fit to write out."""
    return {
        key: value
        for key, value in (item.items() if type(item) is dict else ())
        if not isinstance(value, dict | list) and is_writable(f"{key}{value}")
    }


def text_record(item: Any, source: str) -> Record:
    """The record of a text to predict, which is a string or an object's `text`; otherwise a bad one."""
    if type(item) is str:
        return Record(item, source=source)
    try:
        text = text_of(item)
    except InputError as error:
        fields = input_fields(item) if type(item) is dict else {}
        return bad_record(InputError(f"{source}: {error}"), source, fields)
    if len(item) == 1:
        return Record(text, source=source)
    fields = others(item, "text", "entities" if has_our_entities(item) else FOREIGN_ENTITIES)
    if type(fields.get("false_triples")) is list:
        del fields["false_triples"]
    if labelled_by(item):
        fields = others(fields, "labelled_by", "triples")
    return Record(text, fields=input_fields(fields), source=source)


def labelled_by(item: Json) -> LabelledBy | None:
    """How `label` made the item's triples. Any other value of that field is the input's own."""
    maker = item.get("labelled_by")
    return maker if maker in _MAKERS and type(item.get("triples")) is list else None


def has_our_entities(item: Json) -> bool:
    """Whether `entities` goes with the item's `triples`, and is not one of the input's other fields."""
    is_result = type(item.get("triples")) is list
    return is_result and FOREIGN_ENTITIES not in item and is_entity_list(item.get("entities"))


def is_entity_list(value: Any) -> bool:
    """Whether a value has the form of our `entities`. One sound entity is enough, so the rest get checked."""
    return value == [] or (
        type(value) is list
        and any(
            type(one) is dict and "text" in one and ("type" in one or one.keys() <= _ENTITY_KEYS)
            for one in value
        )
    )


def input_fields(fields: Json) -> Json:
    """An input's fields, with any of our own names renamed unless it is an earlier result's."""
    for name, kind in ("triples", list), ("false_triples", list), ("capped", bool):
        if name in fields and type(fields[name]) is not kind:
            fields = renamed(fields, name)
    return fields


def renamed(fields: Json, taken: str) -> Json:
    """The fields, with `input_` before the name that an output needs for itself."""
    free = f"input_{taken}"
    while free in fields:
        free = f"input_{free}"
    return {free if name == taken else name: value for name, value in fields.items()}


def entity_in(text: str, name: Any, start: Any, end: Any, type_: str | None, role: str) -> Entity:
    """An entity whose offsets, if it has any, slice `text` to its name, but for case and line breaks."""
    name = filled(name, role)
    if start is not None or end is not None:
        check_span(start, end, len(text), "characters")
        if text[start:end] != name and unwrap(text[start:end]).lower() != unwrap(name).lower():
            raise InputError(
                f"{role} is {reprlib.repr(name)}, but the text at its offsets [{start}, {end}) is "
                f"{reprlib.repr(text[start:end])}; correct or remove the offsets"
            )
        name = text[start:end]
    return Entity(name, start, end, type_ or None)


def distinct(entities: Iterable[Entity]) -> tuple[Entity, ...]:
    """Each entity once, in the order given."""
    return tuple(dict.fromkeys(entities))


def span_at(item: Json, key: str) -> tuple[Any, Any]:
    """The two offsets of a field, which are None if it is absent."""
    match item.get(key):
        case None:
            return None, None
        case [int(start), int(end)]:
            return start, end
    raise InputError(f'"{key}" must be [start, end], not {reprlib.repr(item[key])}')


def distance(first: Entity, second: Entity) -> int:
    return abs((first.start or 0) - (second.start or 0))


def check_span(start: Any, end: Any, length: int, unit: str) -> None:
    if not 0 <= checked(start, int, "a start offset") < checked(end, int, "an end offset") <= length:
        raise InputError(f"the span [{start}, {end}) is empty or outside the text's {length} {unit}")


def linked(entities: dict[Any, T], relation: Any, key: str) -> T:
    """The entity that a relation refers to by its id or position."""
    reference = identifier(relation, key)
    if reference not in entities:
        raise InputError(
            f'a relation\'s "{key}" is {reprlib.repr(reference)}, which is no entity of this record'
        )
    return entities[reference]


def identifier(item: Any, key: str) -> int | str:
    return item[key] if type(item) is dict and type(item.get(key)) is str else required(item, key, int)
