"""A VGG's forward pass over images that differ little from their references."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plumbing import run_tasks

from ..backbone import InputFormat, as_rgb
from ..vgg import Layer, Parameters
from .layers import Convolution, FirstConvolution, FullyConnected, pool
from .regions import lay_out
from .vectors import Scratch
from .winograd import TILE

# A pass takes images through the convolutions together. More would only need more memory.
_IMAGES_PER_PASS = 16
_CHANGED_PIXELS_PER_PASS = 2 * 224 * 224


class TunedNetwork:
    """Each call runs on one core, and calls from several threads run side by side."""

    def __init__(
        self,
        layers: Sequence[Layer],
        parameters: Parameters,
        input_format: InputFormat,
        threads: int,
    ) -> None:
        def build(layer: Layer) -> Callable[..., Any]:
            if layer.is_pool:
                return pool
            if layer is layers[0]:
                return FirstConvolution(*parameters[layer.name], input_format)
            if layer.is_convolution:
                return Convolution(*parameters[layer.name])
            return FullyConnected(*parameters[layer.name], layer.has_relu, threads)

        # Largest first, so that the threads finish together.
        steps = list(run_tasks(build, reversed(layers), threads=threads))[::-1]
        self._maps = [pair for pair in zip(layers, steps, strict=True) if len(pair[0].output) == 3]
        self._connected = steps[len(self._maps) :]
        self._idle_scratch: list[Scratch] = []

    def __call__(self, images: np.ndarray, references: Sequence[int | None]) -> np.ndarray:
        try:
            scratch = self._idle_scratch.pop()
        except IndexError:
            scratch = Scratch()
        features = np.empty((len(images), *self._maps[-1][0].output), np.float32)
        for together in _plan_passes(images, references):
            features[together.positions] = self._run_maps(together, scratch)
        features = features.reshape(len(images), -1)
        for layer in self._connected:
            features = layer(features, scratch)
        self._idle_scratch.append(scratch)
        return features

    def _run_maps(self, together: "_Pass", scratch: Scratch) -> np.ndarray:
        """(images, channels, height, width) of the last feature map."""
        # The blank's own place is never read.
        computed, margin = np.stack([together.differs[0], *together.differs]).view(np.uint8), 0
        parents = np.array(together.parents)
        below: tuple[np.ndarray, ...] = (np.stack(together.planes),)
        for depth, (layer, step) in enumerate(self._maps):
            size = TILE if isinstance(step, Convolution) else 1
            layout = lay_out(computed, margin, parents, layer.is_pool, size, scratch)
            computed, margin = layout.computed, layout.margin
            rows = scratch.array(f"rows{depth % 2}", (layout.n_rows, layer.output[0]))
            rows[0] = 0
            step(*below, layout, rows, scratch)
            below = rows, layout.index
        return rows[layout.index[1:]].transpose(0, 3, 1, 2)


@dataclass
class _Pass:
    planes: list[np.ndarray]
    """The blank canvas and then each image, as (3, side, side)."""
    positions: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    differs: list[np.ndarray] = field(default_factory=list)
    n_changed: int = 0

    def add(self, position: int, image: np.ndarray, reference: int | None) -> None:
        parent = 0 if reference is None else self.positions.index(reference) + 1
        planes = np.ascontiguousarray(as_rgb(image).transpose(2, 0, 1))
        self.planes.append(planes)
        self.positions.append(position)
        self.parents.append(parent)
        self.differs.append((planes != self.planes[parent]).any(axis=0))
        self.n_changed += int(np.count_nonzero(self.differs[-1]))


def _plan_passes(images: np.ndarray, references: Sequence[int | None]) -> Iterator[_Pass]:
    """A reference whose variants spill into another pass is computed again there."""
    blank = np.full((3, *images[0].shape[:2]), 255, np.uint8)
    current = _Pass([blank])
    for position, (image, reference) in enumerate(zip(images, references, strict=True)):
        # A few more variants cost less than their reference would.
        spare = 0 if reference is None else _IMAGES_PER_PASS
        if (
            len(current.positions) >= _IMAGES_PER_PASS + spare
            or current.n_changed > _CHANGED_PIXELS_PER_PASS
        ):
            yield current
            current = _Pass([blank])
        if reference is not None and reference not in current.positions:
            current.add(reference, images[reference], None)
        current.add(position, image, reference)
    yield current
