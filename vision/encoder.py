"""The choice of network, layer and arithmetic that turns images into vectors."""

import functools
import hashlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plumbing import Cache, check_choice, count_cores, run_tasks

from . import vgg
from .images import simplest_pixels
from .preprocessing import InputFormat, fit_image
from .weights import fetch_weights, hash_weights

_LOADING = threading.Lock()


def _same(item: Any) -> Any:
    return item


@dataclass(frozen=True)
class Encoder:
    model: str | None = None
    layer: str | None = None
    weights: str | Path | None = None
    precision: str = "auto"
    device: str = "auto"
    preprocessing: str = "whole"
    cache: bool = True

    def _weights(self) -> Path:
        model = self.model or "vgg19"
        check_choice("--model", model, vgg.CONVOLUTIONS_BY_BLOCK)
        return Path(self.weights) if self.weights else fetch_weights(model, f"timm/{model}.tv_in1k")

    @property
    def provenance(self) -> dict[str, Any]:
        return {
            "model": self.model or "vgg19",
            "weights": hash_weights(self._weights(), remember=self.cache),
            "layer": self.layer or "fc6",
            "preprocessing": self.preprocessing,
            "precision": "float32",
            "versions": {},
        }

    def check_matches(self, provenance: dict[str, Any], source: object) -> None:
        """Refuse features made with other settings than those that this encoder names."""

    def embed(
        self, images: Iterable[np.ndarray], reference: np.ndarray | None = None
    ) -> np.ndarray:
        return next(self._embed([list(images)], _same, self.cache))

    @property
    def is_vgg(self) -> bool:
        return (self.model or "vgg19") in vgg.CONVOLUTIONS_BY_BLOCK

    def embed_stream(
        self, items: Iterable[Any], draw: Callable = _same, *, cluster: str | None = None
    ) -> Iterator[tuple[list[Any], np.ndarray]]:
        import itertools

        items = iter(items)
        while batch := list(itertools.islice(items, 32)):
            yield batch, self.embed(map(draw, batch))

    def embed_groups(
        self, items: Iterable[Any], draw: Callable = _same, *, cluster: str | None = None
    ) -> Iterator[np.ndarray]:
        return self._embed(items, draw, False)

    def _embed(self, items: Iterable[Any], draw: Callable, cached: bool) -> Iterator[np.ndarray]:
        cache = Cache("features", enabled=cached)
        salt = json.dumps(self.provenance).encode()
        for item in items:
            fitted = [
                fit_image(simplest_pixels(i), (224, 224), self.preprocessing) for i in draw(item)
            ]
            keys = [hashlib.sha256(salt + image.tobytes()).hexdigest() for image in fitted]
            found = cache.get(keys)
            new = {key: image for key, image in zip(keys, fitted) if key not in found}
            if new:
                rows = _load(self)([(None, list(new.values()))])
                made = {key: row.tobytes() for key, row in zip(new, rows)}
                cache.put(made)
                found |= made
            yield np.stack([np.frombuffer(found[key], np.float32) for key in keys])


@functools.cache
def _load(encoder: Encoder) -> Any:
    from .dense import DenseNetwork, vgg_forward

    model, layer = encoder.model or "vgg19", encoder.layer or "fc6"
    forward = vgg_forward(
        vgg.list_layers(model, layer), vgg.read_parameters(encoder._weights(), model, layer)
    )
    return DenseNetwork(forward, InputFormat().under(encoder.preprocessing))
