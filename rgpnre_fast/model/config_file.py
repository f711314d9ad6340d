"""A model's `config.json`. People edit it by hand, so every field is checked."""

from __future__ import annotations

import dataclasses
import json
from typing import Annotated, Any, Literal, NamedTuple, get_type_hints

import msgspec
from msgspec import Meta

from ..schema import Relation
from ..text.passages import Reach
from .config import HeadConfig, ModelConfig, Scoring

FORMAT_VERSION = 5

_Count = Annotated[int, Meta(ge=0)]


def _all_fields_of(source: type, **narrower: Any) -> Any:
    """A struct with the fields of `source`, as msgspec ignores unknown fields in a dataclass."""
    fields = get_type_hints(source) | narrower
    return msgspec.defstruct(source.__name__, list(fields.items()), forbid_unknown_fields=True)


_Relation = _all_fields_of(Relation)
_Head = _all_fields_of(HeadConfig, width=Annotated[int, Meta(gt=0, multiple_of=2)])
_Reach = _all_fields_of(Reach, columns=_Count, sentences=_Count, overlap=_Count)
_Config = msgspec.defstruct(
    "Config",
    [
        ("format_version", Annotated[int, Meta(ge=1)]),
        ("schema", Annotated[list[_Relation], Meta(min_length=1)]),  # type: ignore[valid-type]
        ("head", _Head),
        ("max_length", Annotated[int, Meta(ge=8)]),
        ("threshold", Annotated[float, Meta(ge=0, le=1)]),
        ("titles", bool),
        ("suppression", bool),
        ("encoder", dict[str, Any]),
        # Versions 1 to 3 lack these.
        ("reach", _Reach | None | msgspec.UnsetType, msgspec.UNSET),
        ("denying", tuple[str, ...], ()),
        ("entity_types", tuple[str | None, ...], ()),
        ("entity_threshold", Annotated[float, Meta(ge=0, le=1)] | None, None),
        ("checksums", dict[Literal["model.safetensors", "model.onnx", "tokenizer.json"], str] | None, None),
        ("exported", bool, False),
        # Versions 1 to 4 lack this.
        ("scoring", Scoring, "weakest"),
    ],
    forbid_unknown_fields=True,
)


class ConfigFile(NamedTuple):
    model: ModelConfig
    encoder: dict[str, Any]
    """The encoder's configuration, as transformers gives it."""
    checksums: dict[str, str] | None
    """Each file's checksum, by name. None in formats 1 to 3."""
    exported: bool = False
    """Whether the weights are in model.onnx."""

    def to_bytes(self) -> bytes:
        saved = {
            "format_version": FORMAT_VERSION,
            **dataclasses.asdict(self.model),
            "schema": [relation._asdict() for relation in self.model.schema],
            **({"exported": True} if self.exported else {}),
            "checksums": self.checksums,
            "encoder": self.encoder,
        }
        return json.dumps(saved, ensure_ascii=False, indent=2).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> ConfigFile:
        """Parse a config.json, or raise a ValueError that names the field at fault."""
        fields = msgspec.convert(json.loads(content), dict[str, Any])
        if "format_version" not in fields and "head" not in fields:
            raise ValueError(
                "it was not saved by rgpnre-fast; to train on an encoder, give it to `train --encoder`"
            )
        if isinstance(version := fields.get("format_version"), int) and version > FORMAT_VERSION:
            raise ValueError(f"its format version is {version}; upgrade rgpnre-fast to read it")
        saved: Any = msgspec.convert(fields, _Config)
        values = msgspec.structs.astuple
        model = ModelConfig(
            tuple(Relation(*values(row)) for row in saved.schema),
            HeadConfig(*values(saved.head)),
            saved.max_length,
            saved.threshold,
            saved.titles,
            saved.suppression,
            Reach() if saved.reach is msgspec.UNSET else saved.reach and Reach(*values(saved.reach)),
            saved.denying,
            saved.entity_types,
            saved.entity_threshold,
            saved.scoring,
        )
        return cls(model, saved.encoder, saved.checksums, saved.exported)
