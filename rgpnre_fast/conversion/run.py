"""`convert`: from another program's GPLinker checkpoint to a model folder with the same scores."""

import dataclasses
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import nn

from ..errors import InputError
from ..formats import read_schema
from ..formats.fields import NO_RELATION
from ..model.config import ModelConfig
from ..model.encoder_folder import read_config
from ..model.folder import check_room, claim
from ..model.hub import fetch_encoder
from ..model.integrity import check_weights
from ..model.network import Model
from ..model.storage import save_model, weight_arrays, weight_bytes
from ..schema import Relation
from ..text.capitals import loses_capitals
from ..training.settings import Settings
from ..type_checks import checked_type
from .encoders import build_encoder, take_encoder_weights, trained_tokenizer
from .heads import keep_links, take_heads
from .ports import FASTIE, HEAD_FORMS, PORTS, Port, recognise_port
from .relations import link_relations
from .tensors import FOLDER_WEIGHTS, StateDict, describe_tensors, read_state_dicts, weights_file

logger = logging.getLogger(__name__)


@torch.random.fork_rng(devices=[])  # New modules draw their first weights from the host's generator.
def convert(
    checkpoint: str | Path,
    output: str | Path,
    *,
    encoder: str | Path | None = None,
    schema: str | Path | None = None,
    max_length: int | None = None,
    key: str | None = None,
    head_form: str | None = None,
    link_rope: bool = False,
    lower_case: bool | None = None,
    spaces_as_hyphens: bool | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
) -> None:
    """Save `checkpoint`, a folder or a file of tensors, as a model in `output`.

    `encoder` gives the architecture and tokenizer, and `schema` the relations, where the checkpoint has
    none. `key` picks one of several state dicts in the file. The other options state what tensors cannot
    show, for a checkpoint whose program differs from the port whose names it uses.
    """
    max_length = Settings(max_length=max_length).max_length  # The same limits as in training.
    link_rope = checked_type("link_rope", link_rope, bool)
    lower_case = checked_type("lower_case", lower_case, bool | None)
    spaces_as_hyphens = checked_type("spaces_as_hyphens", spaces_as_hyphens, bool | None)
    if head_form not in (None, *HEAD_FORMS):
        raise InputError(f"head form {head_form!r} is not one of {', '.join(HEAD_FORMS)}")
    path, folder = weights_file(Path(checkpoint)), Path(output)
    own_config = path.with_name("config.json")
    own_folder = path.parent if path.name in FOLDER_WEIGHTS and own_config.exists() else None
    with claim(folder, [path, own_folder, encoder, schema], overwrite=overwrite):
        port, tensors = _choose_state_dict(path, key)
        saved = read_config(own_config) if own_folder and port is FASTIE else {}
        rows = _schema_rows(path, saved.get("schemas"), schema, encoding)
        source = own_folder if encoder is None else fetch_encoder(encoder, weights=False)
        if source is None:
            raise InputError(
                f"{path}: holds weights alone; give --encoder, the encoder that it was trained from"
            )
        network = build_encoder(source)
        check_room(folder, weight_bytes(network))
        max_length = network.window(max_length, port.max_length)
        hyphens = port.spaces_as_hyphens if spaces_as_hyphens is None else spaces_as_hyphens
        tokenizer = trained_tokenizer(source, port, network, lower_case=lower_case, spaces_as_hyphens=hyphens)

        with _naming_errors(path):
            heads = take_heads(tensors, port, network.hidden_size, form=head_form, link_rope=link_rope)
            weights = take_encoder_weights(tensors, port, network)
            _load(network.transformer, weights, f"the encoder {encoder or source}")
            if tensors:
                raise InputError(
                    f"has tensors that a plain GPLinker on this encoder lacks: {describe_tensors(tensors)}"
                )
            config = ModelConfig(
                link_relations(rows, heads.links, sort=port.sorts_predicates),
                heads.config,
                max_length,
                _threshold(saved.get("decode_thresh", 0)),
            )
            model = Model(config, network, tokenizer)
            _load(model.heads, heads.weights, "a GPLinker's heads")
            model = _without_negative_class(model)
        save_model(model, folder)
    _log_outcome(model, folder, port, heads.form, hyphens=hyphens)


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _choose_state_dict(path: Path, key: str | None) -> tuple[Port, StateDict]:
    state_dicts = read_state_dicts(path)
    found = {name: (port, one) for name, one in state_dicts.items() if (port := recognise_port(one))}
    if not found:
        keys = (f"{name}.{inner}".lstrip(".") for name, one in state_dicts.items() for inner in one)
        known = dict.fromkeys(", ".join(port.tables) for port in PORTS)
        raise InputError(
            f"{path}: is not a known GPLinker layout, whose tables are {'; or '.join(known)}. "
            f"Its tensors are: {describe_tensors(keys)}"
        )
    if key is None and len(found) == 1:
        return found.popitem()[1]
    if key not in found:
        cause = "holds several models" if key is None else f"has no model under {key!r}"
        raise InputError(f"{path}: {cause}; give --key {' or --key '.join(map(repr, found))}")
    return found[key]


def _schema_rows(
    path: Path, predicates: object, schema: str | Path | None, encoding: str | None
) -> tuple[Relation, ...]:
    """The checkpoint's relations. Where a FastIE config lists `predicates`, a schema only adds types."""
    names = {str(name) for name in predicates} if isinstance(predicates, list) else set()
    if schema is None:
        if not names:
            raise InputError(
                f"{path}: does not name its relations; give --schema, the file it was trained with"
            )
        return tuple(Relation(None, name, None) for name in names)
    rows = read_schema(schema, encoding=encoding, exact_ids=True)
    if missing := sorted(names - {row.predicate for row in rows}):
        raise InputError(f"{schema}: lacks the checkpoint's predicate {missing[0]!r}")
    # FastIE knows only the predicates that its training texts used.
    return tuple(row for row in rows if not names or row.predicate in names)


def _without_negative_class(model: Model) -> Model:
    """The model without the link group of "no relation", to which some schemas give an id."""
    schema = model.config.schema
    kept = [index for index, row in enumerate(schema) if row.predicate not in NO_RELATION]
    if not kept:
        raise InputError(f"scores no relation but {schema[0].predicate!r}")
    config = dataclasses.replace(model.config, schema=tuple(schema[index] for index in kept))
    smaller = Model(config, model.encoder, model.windower.tokenizer)
    smaller.heads.load_state_dict(keep_links(model.heads.state_dict(), config.head, kept, len(schema)))
    return smaller


def _threshold(logit: object) -> float:
    if not isinstance(logit, int | float):
        raise InputError(f"the decode_thresh of its config, {logit!r}, is not a number")
    return torch.tensor(logit, dtype=torch.float64).sigmoid().item()


def _load(module: nn.Module, weights: StateDict, what: str) -> None:
    for name, wanted in module.state_dict().items():
        if name not in weights:
            raise InputError(f"does not fit {what}: it lacks {name!r}")
        if weights[name].shape != wanted.shape:
            raise InputError(
                f"does not fit {what}: {name!r} is {list(weights[name].shape)}, not {list(wanted.shape)}"
            )
    module.load_state_dict(weights)
    try:
        check_weights(weight_arrays(module), zeros_allowed=0.99)  # A checkpoint may be pruned.
    except ValueError as error:
        raise InputError(f"is damaged: {error}") from error


def _log_outcome(model: Model, folder: Path, port: Port, form: str, *, hyphens: bool) -> None:
    config, lowers = model.config, loses_capitals(model.windower.tokenizer)
    logger.info(
        f"Saved {folder}: {port.name}'s layout, {form} heads, {len(config.schema)} relations.\n"
        "Tensors do not show the following, so check it against the program that trained them:\n"
        f"  relations are numbered in {'sorted' if port.sorts_predicates else 'the schema file'} order, "
        f"from {config.schema[0].predicate!r} to {config.schema[-1].predicate!r}\n"
        f"  the head and tail tables have {'' if config.head.link_rope else 'no '}RoPE (--link-rope)\n"
        f"  text is {'' if lowers else 'not '}lower-cased (--[no-]lower-case)\n"
        f"  spaces are {'' if hyphens else 'not '}read as hyphens (--[no-]spaces-as-hyphens)\n"
        f"  a window holds {config.max_length} tokens (--max-length)"
    )
