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
PRECISIONS = ("auto", "float32", "float16", "bfloat16")

# NVIDIA, NVIDIA under WSL, Jetson, and AMD, which torch also calls cuda.
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/dxg", "/dev/nvmap", "/dev/kfd")
# Each holds 100 MB.
_MOST_THREADS = 32
# Enough to share the reading of the weights, or to fill a card, unless the vectors are huge.
_CPU_BATCH, _GPU_BATCH, _MOST_ROW_BYTES = 48, 256, 16 << 20

Network = Callable[[np.ndarray, Sequence[int | None]], np.ndarray]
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
    is_auto: bool = False
    """Whether the precision was left to us."""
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

    @property
    def stored_type(self) -> type[np.floating]:
        is_half = self.precision == "float16" and self.model in vgg.CONVOLUTIONS_BY_BLOCK
        return np.float16 if is_half else np.float32

    @property
    def is_tuned(self) -> bool:
        """Whether this machine runs it with our own kernels, rather than with torch."""
        is_exact = self.precision == "float32" or self.is_auto
        is_vgg = self.model in vgg.CONVOLUTIONS_BY_BLOCK
        return is_vgg and is_exact and _expected_device(self.device) == "cpu"

    @property
    def batch_size(self) -> int:
        on_gpu = _expected_device(self.device) != "cpu"
        most, room = (_GPU_BATCH, 8 * _MOST_ROW_BYTES) if on_gpu else (_CPU_BATCH, _MOST_ROW_BYTES)
        return max(1, min(most, room // (4 * self.width)))

    def network(self) -> Network:
        if self.own is not None:
            from .modules import own_network

            input_format = self.backbone.input_format.under(self.preprocessing)
            return own_network(
                self.own, self.layer, input_format, self.precision, self.device, self.batch_size
            )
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
    is_vgg = model in vgg.CONVOLUTIONS_BY_BLOCK
    if is_vgg:
        layers = vgg.list_layers(model, recipe.layer)
        tensors = read_weights(path, arrays=recipe.is_tuned)
        parameters = vgg.find_parameters(tensors, path, model, recipe.layer)
    if recipe.is_tuned:
        from .tuned.network import TunedNetwork

        tuned = TunedNetwork(layers, parameters, input_format, count_threads())
        if recipe.precision == "float32":
            return tuned
        # A cluster's worker that lacks the caller's GPU, and would be very slow in float16.
        return lambda *batch: tuned(*batch).astype(np.float16).astype(np.float32)
    from .dense import DenseNetwork, choose_batch_size, normalising, vgg_forward

    if is_vgg:
        forward = vgg_forward(layers, parameters, input_format, recipe.precision, device)
    else:
        from .timm_models import timm_forward

        forward = timm_forward(model, recipe.layer, path, device)
        forward = normalising(forward, input_format, recipe.precision, device)
    return DenseNetwork(forward, device, choose_batch_size(device, input_format, recipe.batch_size))


def choose_precision(model: str, device: str) -> str:
    """What "auto" means. Float16's error is known only for VGG."""
    is_half = model in vgg.CONVOLUTIONS_BY_BLOCK and _expected_device(device) == "cuda"
    return "float16" if is_half else "float32"


def _expected_device(device: str) -> str:
    """A device that is named counts as present, since it may be on a cluster's workers."""
    return choose_device(device) if device == "auto" else device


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
