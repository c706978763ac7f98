"""Which network an encoder's settings stand for, where it runs, and its loading."""

import functools
import importlib.metadata
import json
import math
import os
import platform
import re
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from plumbing import Cache, InputError, count_cores

from . import vgg
from .backbone import Backbone, InputFormat
from .weights import fetch_weights, hash_weights, read_weights

DEVICES = ("auto", "cpu", "cuda", "mps")
PRECISIONS = ("auto", "float32", "bfloat16")

# NVIDIA, NVIDIA under WSL, Jetson, and AMD, which torch also calls cuda.
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/dxg", "/dev/nvmap", "/dev/kfd")
# More would wait on each other for the interpreter, each holding 100 MB.
_MOST_THREADS = 16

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
    own: Callable[..., Any] | None = field(default=None, compare=False)
    """The user's module or function, if that is the model."""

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
        return math.prod(self.backbone.shapes[self.layer])

    def network(self) -> Network:
        if self.own is not None:
            from .modules import own_network

            input_format = self.backbone.input_format.under(self.preprocessing)
            return own_network(self.own, self.layer, input_format, self.precision, self.device)
        with _LOADING:
            return _load_network(self)


def short_name(model: str) -> str:
    """A model's name without the hub's prefix, and a plain VGG's without its tag."""
    name = re.sub(r"^(hf[-_]hub:)?timm/", "", model.strip().lower())
    plain = name.removesuffix(".tv_in1k").replace("-", "")
    return plain if plain in vgg.CONVOLUTIONS_BY_BLOCK else name


@functools.cache
def describe_backbone(model: str, *, remember: bool) -> Backbone:
    if model in vgg.CONVOLUTIONS_BY_BLOCK:
        return vgg.describe(model)
    # Asking timm takes seconds, which a run that finds all its features cached should not spend.
    known = Cache("backbones", enabled=remember)
    key = f"{model!a} in timm {importlib.metadata.version('timm')}"
    if stored := known.get([key]):
        fields = json.loads(stored[key], object_hook=_with_tuples)
        return Backbone(**fields | {"input_format": InputFormat(**fields["input_format"])})
    from .timm_models import describe

    backbone = describe(model)
    known.put({key: json.dumps(asdict(backbone)).encode()})
    return backbone


def _with_tuples(record: dict) -> dict:
    return {key: tuple(part) if isinstance(part, list) else part for key, part in record.items()}


@functools.lru_cache(maxsize=2)
def _load_network(recipe: Recipe) -> Network:
    model, backbone, device = recipe.model, recipe.backbone, choose_device(recipe.device)
    path = recipe.weights or fetch_weights(model, backbone.source, backbone.files)
    if hash_weights(path, remember=recipe.cache) != recipe.weights_hash:
        raise InputError(
            f"{path} does not hold the weights that this run began with. Give every machine the"
            " same file."
        )
    input_format = backbone.input_format.under(recipe.preprocessing)
    if model in vgg.CONVOLUTIONS_BY_BLOCK:
        is_tuned = device == "cpu" and recipe.precision == "float32"
        layers = vgg.list_layers(model, recipe.layer)
        tensors = read_weights(path, arrays=is_tuned)
        parameters = vgg.find_parameters(tensors, path, model, recipe.layer)
        if is_tuned:
            from .tuned.network import TunedNetwork

            return TunedNetwork(layers, parameters, input_format, count_threads())
        from .dense import vgg_forward

        forward = vgg_forward(layers, parameters, device)
    else:
        from .timm_models import timm_forward

        forward = timm_forward(model, recipe.layer, path, device)
    from .dense import DenseNetwork

    return DenseNetwork(forward, input_format, recipe.precision, device)


def choose_device(wanted: str) -> str:
    """The device to run on. One that was asked for by name and is absent is an error."""
    if wanted == "cpu" or (wanted == "auto" and not _may_have_gpu()):
        return "cpu"
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if wanted == "auto":
        return next((name for name in present if present[name]), "cpu")
    if not present[wanted]:
        raise InputError(
            f'`device="{wanted}"` was asked for, but torch {torch.__version__} finds no such'
            ' device. Use `device="cpu"`, or install a build of torch for your GPU.'
        )
    return wanted


def count_threads() -> int:
    """One a core, or fewer if OMP_NUM_THREADS says so, as it does for torch."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    asked = int(limit) if limit.isdecimal() else 0
    return min(_cores(), asked or _MOST_THREADS, _MOST_THREADS)


_cores = functools.cache(count_cores)


def _may_have_gpu() -> bool:
    if sys.platform == "linux":
        return any(Path(driver).exists() for driver in _GPU_DRIVERS)
    return sys.platform != "darwin" or platform.machine() == "arm64"
