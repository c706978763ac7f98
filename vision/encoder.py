"""The choice of network, layer and arithmetic that turns images into vectors."""

import importlib.metadata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plumbing import InputError, check_choice, progress

from . import tasks
from .backbone import PREPROCESSINGS, Backbone
from .features import Features, can_mix_precisions, join_features
from .images import Sources, find_images, read_image
from .networks import (
    DEVICES,
    PRECISIONS,
    Recipe,
    choose_device,
    choose_precision,
    describe_backbone,
    short_name,
)
from .weights import fetch_weights, hash_weights

DEFAULT_MODEL = "vgg19"

_LIBRARIES = ("sketchcomm", "numpy", "numba", "pillow", "torch", "timm")
_OWN = "own model "
_FEWEST_IMAGES_FOR_A_BAR = 200


def _same(item: Any) -> Any:
    return item


def _array_bytes(item: Any) -> int:
    return item.nbytes if isinstance(item, np.ndarray) else 0


@dataclass(frozen=True)
class Encoder:
    """Settings for embedding images. The network is loaded when it is first needed.

    model : "vgg19" (the default), "vgg16", a name from `timm.list_models()`, or your own torch
        module or function, from normalised images (n, 3, 224, 224) to a row for each
    layer : by default fc6, or a timm model's pooled output; an unknown name lists the choices
    weights : a .safetensors file or a saved state dict; by default, the Hugging Face hub's
    precision : "float32", "float16", "bfloat16" or "auto": float16 for VGG on CUDA, else float32
    device : "auto" (a GPU if there is one), "cpu", "cuda" or "mps"
    preprocessing : "whole" (the default) resizes the image; "authors" crops as the source study did
    cache : whether features are kept on disk for later runs

    Beside a features file, a setting that is left out means whatever the file was made with.
    """

    model: str | Callable[..., Any] | None = None
    layer: str | None = None
    weights: str | Path | None = None
    precision: str = "auto"
    device: str = "auto"
    preprocessing: str | None = None
    cache: bool = True

    def __post_init__(self) -> None:
        check_choice("precision", self.precision, PRECISIONS)
        check_choice("device", self.device, DEVICES)
        if self.preprocessing is not None:
            check_choice("preprocessing", self.preprocessing, PREPROCESSINGS)
        if isinstance(self.model, str):
            object.__setattr__(self, "model", short_name(self.model))
        elif self.model is not None:
            if not callable(self.model) or self.weights is not None:
                raise InputError(
                    "`model=` must be a name, or a torch module or function that holds its own"
                    " weights."
                )
            # Nothing can tell when someone else's code has changed.
            object.__setattr__(self, "cache", False)
            _ = self._layer

    @property
    def output_shape(self) -> tuple[int, ...]:
        """What a row was flattened from: (channels, height, width) for a feature map."""
        return self._backbone.shapes[self._layer]

    @property
    def middle_layer(self) -> str | None:
        """The model's feature map of about 14 x 14 cells, if it has feature maps."""
        return self._backbone.middle_layer

    @property
    def provenance(self) -> dict[str, Any]:
        """How features are made. Fetches the weights, so it fails early if they cannot be had."""
        return {**self._recipe().definition, "versions": dict(_library_versions())}

    def check_matches(self, provenance: Mapping[str, Any], source: object) -> None:
        """Refuse features from `source` that contradict a setting that this encoder names."""
        named: dict[str, Any] = {
            "model": self.model and self._model,
            "layer": self.layer,
            "weights": self.weights and hash_weights(Path(self.weights), remember=self.cache),
            "preprocessing": self.preprocessing,
            "precision": None if self.precision == "auto" else self.precision,
        }
        if callable(self.model):
            layer = provenance.get("layer")
            reader = replace(self, layer=layer) if layer in self._backbone.shapes else self
            named["weights"] = reader.provenance["weights"]
        for setting, value in named.items():
            if value is not None and value != provenance.get(setting):
                raise InputError(
                    f"The features in {source} were made with {setting}"
                    f" {provenance.get(setting, 'unknown')}, not {value}. Leave out"
                    f" `{setting}=`, or start again from the images."
                )

    def matching(self, provenance: Mapping[str, Any], source: object = "the input") -> "Encoder":
        """An encoder whose features can be put beside those from `source`."""
        self.check_matches(provenance, source)
        settings = ("model", "layer", "preprocessing", "precision")
        if not all(isinstance(provenance.get(name), str) for name in settings):
            raise InputError(f"The features in {source} do not record how they were made.")
        if provenance["model"].startswith(_OWN) and not callable(self.model):
            raise InputError(
                f"The features in {source} were made with {provenance['model']}. From Python, pass"
                " an `Encoder` of that same model."
            )
        made = {name: provenance[name] for name in settings}
        if made["precision"] == "float16" and can_mix_precisions(provenance):
            made["precision"] = self.precision
        made["model"] = self.model or made["model"]
        encoder = replace(self, **made)
        if encoder.provenance["weights"] != provenance.get("weights"):
            raise InputError(
                f"The features in {source} were not made with the hub's weights for"
                f" {encoder.model}. Give the file that was used with `weights=`."
            )
        return encoder

    def embed(
        self, images: Iterable[np.ndarray], reference: np.ndarray | None = None
    ) -> np.ndarray:
        """(n, d) float32 features of uint8 images, (h, w) or (h, w, 3), of any size.

        A VGG on a CPU does only the work that an image's differences from `reference` (by default
        a white canvas) call for. The reference changes the result only by rounding.
        """
        if isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] == 3:
            raise InputError("`embed` takes a list of images. For one image, pass [image].")
        recipe = self._recipe_to_run(None)
        prepare = partial(tasks.prepare_images, partial(tasks.draw_each, _same), reference)
        parts, done = [np.empty((0, recipe.width), np.float32)], 0
        # Sending pixels to other processes would cost as much as resizing them.
        batches = tasks.run_batches(
            recipe,
            prepare,
            images,
            cluster=None,
            load=tasks.image_load(recipe, _array_bytes),
            may_spawn=False,
        )
        with progress(None, "Embedding", unit="images") as bar:
            for *_, rows in batches:
                parts.append(rows)
                done += len(rows)
                # Callers that embed a few at a time have a bar of their own.
                if done >= _FEWEST_IMAGES_FOR_A_BAR:
                    bar.update(done - bar.n)
        return np.concatenate(parts)

    def embed_stream(
        self,
        items: Iterable[Any],
        draw: Callable[[Any], np.ndarray] = _same,
        *,
        cluster: str | None = None,
        held_bytes: Callable[[Any], int] = _array_bytes,
    ) -> Iterator[tuple[list[Any], np.ndarray]]:
        """Yield batches of items with their (n, d) features, in order, holding a few at a time.

        `draw` makes an item's image, in a worker. `held_bytes` says how much memory an item takes,
        so that batches of large ones are kept short.
        """
        batches = self.embed_batches(
            items, partial(tasks.draw_each, draw), cluster=cluster, held_bytes=held_bytes
        )
        return ((batch, rows) for batch, _, rows in batches)

    def embed_batches(
        self,
        items: Iterable[Any],
        draw: Callable[[list[Any]], tuple[Any, Iterable[np.ndarray]]],
        *,
        cluster: str | None = None,
        held_bytes: Callable[[Any], int] = _array_bytes,
    ) -> Iterator[tuple[list[Any], Any, np.ndarray]]:
        """As `embed_stream`, but `draw` gives notes and images for a batch of items.

        Yields each batch with its notes and its features.
        """
        recipe, prepare = self._recipe_to_run(cluster), partial(tasks.prepare_images, draw, None)
        return tasks.run_batches(
            recipe, prepare, items, cluster=cluster, load=tasks.image_load(recipe, held_bytes)
        )

    def embed_groups(
        self,
        items: Iterable[Any],
        draw: Callable[[Any], Iterable[np.ndarray]] = _same,
        *,
        cluster: str | None = None,
        count_images: Callable[[Any], int] = lambda _: 3,
    ) -> Iterator[np.ndarray]:
        """Yield (n, d) features for each item, whose `draw` gives an image and then its variants.

        The first image is the others' reference. Nothing is cached. `count_images` says how many
        an item gives, so that batches are full.
        """
        recipe, prepare = self._recipe_to_run(cluster), partial(tasks.prepare_groups, draw)
        size = recipe.batch_size
        batches = tasks.run_batches(
            recipe, prepare, items, cluster=cluster, load=lambda item: count_images(item) / size
        )
        return (group for _, ends, rows in batches for group in np.split(rows, ends[:-1]))

    @property
    def _model(self) -> str:
        if callable(self.model):
            return _OWN + getattr(self.model, "__name__", type(self.model).__name__)
        return DEFAULT_MODEL if self.model is None else self.model

    @cached_property
    def _backbone(self) -> Backbone:
        if callable(self.model):
            from .modules import describe_own

            return describe_own(self.model, self.device)
        return describe_backbone(self._model, remember=self.cache)

    @property
    def _layer(self) -> str:
        layer = self._backbone.default_layer if self.layer is None else self.layer
        check_choice("layer", layer, self._backbone.shapes)
        return layer

    def _recipe_to_run(self, cluster: str | None) -> Recipe:
        # A cluster's workers may have a GPU that this machine lacks.
        if self.device != "auto" and not cluster:
            choose_device(self.device)
        return self._recipe()

    def _recipe(self) -> Recipe:
        layer, is_auto = self._layer, self.precision == "auto"
        weights = None if self.weights is None else Path(self.weights).absolute()
        own = self.model if callable(self.model) else None
        if own is None:
            hub = self._backbone.source, self._backbone.files
            digest = hash_weights(weights or fetch_weights(self._model, *hub), remember=self.cache)
        else:
            from .modules import fingerprint_own

            digest = fingerprint_own(own, layer, self.device)
        return Recipe(
            model=self._model,
            weights_hash=digest,
            layer=layer,
            preprocessing=self.preprocessing or PREPROCESSINGS[0],
            precision=choose_precision(self._model, self.device) if is_auto else self.precision,
            device=self.device,
            backbone=self._backbone,
            weights=weights,
            cache=self.cache,
            is_auto=is_auto,
            own=own,
        )


def embed_images(
    sources: Sources, encoder: Encoder | None = None, *, cluster: str | None = None
) -> Features:
    """Features of image files, labelled with their ids.

    sources : files, and folders whose images are all taken
    encoder : the network and its settings; VGG-19's fc6 by default
    cluster : a Dask scheduler's address, or "local"
    """
    encoder = encoder or Encoder()
    paths = find_images(sources)
    provenance = encoder.provenance
    names = iter(paths)
    batches = encoder.embed_stream(paths.values(), read_image, cluster=cluster)
    with progress(None, "Embedding", total=len(paths), unit="images") as bar:

        def label(matrix: np.ndarray) -> Features:
            bar.update(len(matrix))
            ids = pd.DataFrame({"id": list(islice(names, len(matrix)))})
            return Features(matrix, ids, provenance)

        return join_features(label(matrix) for _, matrix in batches)


@cache
def _library_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _LIBRARIES}
