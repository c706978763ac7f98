"""The layers of VGG-16 and VGG-19, and where a weights file keeps them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plumbing import InputError

from .backbone import Backbone, InputFormat

CONVOLUTIONS_BY_BLOCK = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}

_WIDTHS = (64, 128, 256, 512, 512)


@dataclass(frozen=True)
class Layer:
    """One step of the network. Every convolution, fc6 and fc7 include their ReLU."""

    name: str
    output: tuple[int, ...]
    """(channels, height, width), or (units,)."""
    weight_shape: tuple[int, ...] = ()
    keys: tuple[str, ...] = ()
    """Its names in torchvision's and timm's files."""

    @property
    def is_convolution(self) -> bool:
        return self.name.startswith("conv")

    @property
    def is_pool(self) -> bool:
        return self.name.startswith("pool")

    @property
    def has_relu(self) -> bool:
        return not self.is_pool and self.name != "fc8"


Parameters = dict[str, tuple[Any, Any]]
"""Weight and bias by layer name, as the file has them, in torch's order of axes."""


def describe(model: str) -> Backbone:
    shapes = {layer.name: layer.output for layer in list_layers(model)}
    hub = f"timm/{model}.tv_in1k", ("model.safetensors",)
    return Backbone(InputFormat(), shapes, "fc6", "pool4", *hub)


def list_layers(model: str, last: str = "fc8") -> list[Layer]:
    """The model's layers from the first to `last`."""
    layers = []
    position, channels, side = 0, 3, 224
    for block, (count, width) in enumerate(
        zip(CONVOLUTIONS_BY_BLOCK[model], _WIDTHS, strict=True), 1
    ):
        for number in range(1, count + 1):
            name, keys = f"conv{block}_{number}", (f"features.{position}",)
            layers.append(Layer(name, (width, side, side), (width, channels, 3, 3), keys))
            position, channels = position + 2, width
        position, side = position + 1, side // 2
        layers.append(Layer(f"pool{block}", (width, side, side)))
    layers += [
        Layer("fc6", (4096,), (4096, channels * side**2), ("classifier.0", "pre_logits.fc1")),
        Layer("fc7", (4096,), (4096, 4096), ("classifier.3", "pre_logits.fc2")),
        Layer("fc8", (1000,), (1000, 4096), ("classifier.6", "head.fc")),
    ]
    return layers[: [layer.name for layer in layers].index(last) + 1]


def find_parameters(tensors: Mapping[str, Any], path: Path, model: str, last: str) -> Parameters:
    """The parameters of the layers up to `last`, checked against the architecture."""
    # The two models begin alike, so every convolution is checked whichever layer is wanted.
    convolutions = [layer for layer in list_layers(model) if layer.is_convolution]
    wanted = [layer for layer in list_layers(model, last) if not layer.is_pool]
    found = {layer.name: _take(tensors, layer, path, model) for layer in convolutions + wanted}
    return {layer.name: found[layer.name] for layer in wanted}


def _take(tensors: Mapping[str, Any], layer: Layer, path: Path, model: str) -> tuple[Any, Any]:
    mismatch = f"{path} does not hold {model}'s weights"
    advice = "Name the model that it belongs to with `model=`."
    key = next((k for k in layer.keys if {f"{k}.weight", f"{k}.bias"} <= tensors.keys()), None)
    if key is None:
        raise InputError(f"{mismatch}: it lacks {' or '.join(layer.keys)} ({layer.name}). {advice}")
    weight, bias = tensors[f"{key}.weight"], tensors[f"{key}.bias"]
    shape = tuple(weight.shape)
    if not layer.is_convolution:
        # timm keeps the fully connected layers as convolutions.
        shape = (*shape[:1], math.prod(shape[1:]))
    if shape != layer.weight_shape or tuple(bias.shape) != shape[:1]:
        raise InputError(
            f"{mismatch}: {key} ({layer.name}) has shape {shape}, not {layer.weight_shape}."
            f" {advice}"
        )
    return weight, bias
