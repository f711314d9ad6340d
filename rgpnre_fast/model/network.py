"""The whole model: tokenizer, encoder and heads."""

from __future__ import annotations

from typing import TYPE_CHECKING, Generic, TypeVar

from tokenizers import Tokenizer
from torch import nn

from ..data.windows import Windower
from .config import ModelConfig
from .heads import Heads

if TYPE_CHECKING:
    from .encoder import Encoder
    from .int8 import Int8Encoder

AnyEncoder = TypeVar("AnyEncoder", "Encoder", "Int8Encoder")


class Network(nn.Module, Generic[AnyEncoder]):
    """A model that can predict."""

    def __init__(self, config: ModelConfig, encoder: AnyEncoder, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.config = config
        self.groups = config.groups()
        self.windower = Windower(
            tokenizer, config.max_length, titles=config.titles, capitals=encoder.reads_capitals
        )
        self.encoder: AnyEncoder = encoder
        self.heads = Heads(config.head, encoder.hidden_size, self.groups)


class Model(Network["Encoder"]):
    """One that can be trained too."""
