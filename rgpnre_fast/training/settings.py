"""A training run's settings, and the recipes. Importing this is cheap, so that `--help` is quick."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_type_hints

from ..errors import InputError
from ..model.config import GPLINKER, RGPNRE, SHARED, HeadConfig, Scoring
from ..type_checks import checked_type

METHODS = (
    "gate",
    "fgm",
    "consistency",
    "rdrop",
    "penalty",
    "child-tuning",
    "averaging",
    "suppression",
    "joins",
)


class Recipe(NamedTuple):
    head: HeadConfig
    methods: tuple[str, ...] = ()
    scorings: tuple[Scoring, ...] = ("weakest",)
    """Those that the dev texts choose among."""


RECIPES = {
    "default": Recipe(SHARED, ("averaging", "suppression", "joins"), ("weakest", "product")),
    "gplinker": Recipe(GPLINKER),
    "rgpnre": Recipe(RGPNRE, ("gate", "fgm")),
    "contrastive": Recipe(GPLINKER, ("consistency", "penalty", "child-tuning")),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of a training run. Those left at None are chosen from the data, encoder and hardware."""

    recipe: str = "default"
    enable: Sequence[str] = ()
    """Methods to add to the recipe's."""
    disable: Sequence[str] = ()
    """Methods of the recipe to leave out."""
    encoder: str | None = None
    """A name on the Hugging Face hub, or a folder."""
    encoder_layers: int | None = None
    """Keep only the encoder's first layers."""
    epochs: int | None = None
    batch_size: int | None = None
    """Windows in each forward pass, on each device."""
    accumulate: int = 1
    """Forward passes in each step."""
    max_length: int | None = None
    titles: bool = False
    """Carry what precedes a text's first `@` or line break into all of its windows."""
    passages: bool | None = None
    """Read paragraphs apart. By default that is done unless the labels cross them."""
    capitals: bool | None = None
    """Tell an encoder that lower-cases its input which tokens had capitals."""
    learning_rate: float | None = None
    """The peak rate of the encoder's last layer."""
    head_learning_rate: float | None = None
    seed: int = 0
    device: str | None = None
    """`cpu`, `cuda` or `cuda:N`. By default a GPU, if there is one."""
    precision: Literal["fp32", "bf16", "fp16"] | None = None

    def __post_init__(self) -> None:
        for name, annotation in get_type_hints(Settings).items():
            value = checked_type(name, getattr(self, name), annotation)
            if type(value) in (int, float) and name != "seed" and not 0 < value < math.inf:
                raise InputError(f"{name.replace('_', ' ')} must be above 0, not {value}")
            object.__setattr__(self, name, tuple(value) if isinstance(value, list) else value)
        if self.recipe not in RECIPES:
            raise InputError(f"recipe {self.recipe!r} is not one of {', '.join(RECIPES)}")
        for method in (*self.enable, *self.disable):
            if method not in METHODS:
                raise InputError(f"method {method!r} is not one of {', '.join(METHODS)}")
        if both := set(self.enable) & set(self.disable):
            raise InputError(f"method {both.pop()!r} is both switched on and switched off")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed must be between 0 and 2**32 - 1, not {self.seed}")

    def without(self, method: str) -> Settings:
        enable = [name for name in self.enable if name != method]
        return replace(self, enable=enable, disable=[*self.disable, method])

    @property
    def methods(self) -> tuple[str, ...]:
        chosen = {*RECIPES[self.recipe].methods, *self.enable} - set(self.disable)
        if "rdrop" in chosen:
            # R-Drop is consistency without its third pass, so asking for it replaces that.
            chosen.discard("consistency")
        return tuple(method for method in METHODS if method in chosen)
