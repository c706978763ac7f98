"""Networks that torch runs on whole images, on any device."""

import threading
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.nn import functional

from .preprocessing import InputFormat, as_rgb
from .vgg import Layer, Parameters

Group = tuple[np.ndarray | None, Sequence[np.ndarray]]


class DenseNetwork:
    def __init__(self, forward: Callable, input_format: InputFormat) -> None:
        self._forward = forward
        self._mean = torch.tensor(input_format.mean).view(3, 1, 1)
        self._std = torch.tensor(input_format.std).view(3, 1, 1)
        self._turn = threading.Lock()

    def __call__(self, groups: Sequence[Group]) -> np.ndarray:
        pixels = np.stack([as_rgb(image) for _, images in groups for image in images])
        with self._turn, torch.inference_mode():
            batch = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 - self._mean) / self._std
            return torch.cat([self._forward(part).flatten(1) for part in batch.split(8)]).numpy()


def vgg_forward(layers: Sequence[Layer], parameters: Parameters) -> Callable:
    def forward(x: torch.Tensor) -> torch.Tensor:
        for layer in layers:
            if layer.is_pool:
                x = functional.max_pool2d(x, 2)
                continue
            weight, bias = map(torch.from_numpy, parameters[layer.name])
            if layer.is_convolution:
                x = functional.conv2d(x, weight, bias, padding=1)
            else:
                x = functional.linear(x.flatten(1), weight, bias)
            if layer.has_relu:
                x.relu_()
        return x

    return forward
