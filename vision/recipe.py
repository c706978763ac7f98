"""An encoder with every choice made, and the network that it stands for in this process."""

import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from plumbing import InputError

from . import vgg
from .backbone import Backbone
from .hardware import choose_device
from .weights import fetch_weights, hash_weights

Network = Callable[[Sequence[np.ndarray], Sequence[int | None]], np.ndarray]
"""Fitted images, and for each the position of an earlier one like it (None for blank), to rows."""

_LOADING = threading.Lock()


@dataclass(frozen=True)
class Recipe:
    """Sent to workers, which may be on other machines, with other devices and other paths."""

    model: str
    weights_hash: str
    layer: str
    preprocessing: str
    precision: str
    device: str
    backbone: Backbone = field(compare=False)
    weights: Path | None = field(compare=False)
    cache: bool = field(compare=False)

    @property
    def definition(self) -> dict[str, str]:
        """Everything that changes features by more than rounding."""
        return {
            "model": self.model,
            "weights": self.weights_hash,
            "layer": self.layer,
            "preprocessing": self.preprocessing,
            "precision": self.precision,
        }

    @property
    def width(self) -> int:
        return int(np.prod(self.backbone.shapes[self.layer]))

    def network(self) -> Network:
        with _LOADING:
            return _load_network(self)


@functools.lru_cache(maxsize=2)
def _load_network(recipe: Recipe) -> Network:
    device = choose_device(recipe.device)
    path = recipe.weights or fetch_weights(recipe.model, recipe.backbone.repository)
    if hash_weights(path, remember=recipe.cache) != recipe.weights_hash:
        raise InputError(
            f"{path} does not hold the weights that this run began with. Give every machine the"
            " same file."
        )
    input_format = recipe.backbone.input_format.under(recipe.preprocessing)
    is_vgg = recipe.model in vgg.CONVOLUTIONS_BY_BLOCK
    if is_vgg:
        layers = vgg.list_layers(recipe.model, recipe.layer)
        parameters = vgg.read_parameters(path, recipe.model, recipe.layer)
        if device == "cpu":
            from .tuned.network import TunedNetwork

            return TunedNetwork(layers, parameters, input_format, recipe.precision)
    from .dense import DenseNetwork, vgg_forward

    if is_vgg:
        forward = vgg_forward(layers, parameters, device)
    else:
        from .timm_models import timm_forward

        forward = timm_forward(recipe.model, recipe.layer, path, device)
    return DenseNetwork(forward, input_format, recipe.precision, device)
