"""Networks that torch runs on whole images, on any device."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from .backbone import InputFormat, as_rgb
from .vgg import Layer, Parameters

Forward = Callable[[torch.Tensor], torch.Tensor]

# Threads prepare their images at once, and take turns on the device, which one batch fills.
_DEVICE_TURN = threading.Lock()

_BACKENDS: Any = torch.backends
_EXACT_SETTINGS = (
    (_BACKENDS.cuda.matmul, "fp32_precision", "ieee"),
    (_BACKENDS.cudnn.conv, "fp32_precision", "ieee"),
    (_BACKENDS.mkldnn.matmul, "fp32_precision", "ieee"),
    (_BACKENDS.mkldnn.conv, "fp32_precision", "ieee"),
    (_BACKENDS.cudnn, "benchmark", False),
)


class DenseNetwork:
    """Every batch is padded to one size, since torch picks its kernels, and rounding, by shape."""

    def __init__(
        self,
        forward: Forward,
        input_format: InputFormat,
        precision: str,
        device: str,
        batch_size: int = 0,
    ) -> None:
        self._forward, self._precision, self._device = forward, precision, device
        self._batch_size = batch_size or (4 if device == "cpu" else 24)
        self._mean = torch.tensor(input_format.mean, device=device).view(-1, 1, 1)
        self._std = torch.tensor(input_format.std, device=device).view(-1, 1, 1)

    def __call__(self, images: Sequence[np.ndarray], references: object = None) -> np.ndarray:
        padding = [images[-1]] * (-len(images) % self._batch_size)
        pixels = torch.from_numpy(np.stack([as_rgb(image) for image in (*images, *padding)]))
        with _DEVICE_TURN, torch.inference_mode(), _arithmetic(self._precision, self._device):
            rows = [self._run(batch) for batch in pixels.split(self._batch_size)]
            return torch.cat(rows)[: len(images)].cpu().numpy()

    def _run(self, pixels: torch.Tensor) -> torch.Tensor:
        scaled = pixels.to(self._device).permute(0, 3, 1, 2) / 255
        normalised = ((scaled - self._mean) / self._std).contiguous(
            memory_format=torch.channels_last
        )
        return self._forward(normalised).reshape(len(pixels), -1).float()


def vgg_forward(layers: Sequence[Layer], parameters: Parameters, device: str) -> Forward:
    tensors = {
        name: [array.to(device, torch.float32) for array in arrays]
        for name, arrays in parameters.items()
    }

    def forward(x: torch.Tensor) -> torch.Tensor:
        for layer in layers:
            if layer.is_pool:
                x = functional.max_pool2d(x, 2)
                continue
            weight, bias = tensors[layer.name]
            if layer.is_convolution:
                x = functional.conv2d(x, weight, bias, padding=1)
            else:
                x = functional.linear(x.flatten(1), weight.flatten(1), bias)
            if layer.has_relu:
                x.relu_()
        return x

    return forward


@contextmanager
def _arithmetic(precision: str, device: str) -> Iterator[None]:
    """Make float32 mean float32: by default, cuDNN rounds its inputs to TF32's 10 bits."""
    before = [getattr(backend, name) for backend, name, _ in _EXACT_SETTINGS]
    try:
        for backend, name, value in _EXACT_SETTINGS:
            setattr(backend, name, value)
        with torch.autocast(
            torch.device(device).type, torch.bfloat16, enabled=precision == "bfloat16"
        ):
            yield
    finally:
        for (backend, name, _), value in zip(_EXACT_SETTINGS, before, strict=True):
            setattr(backend, name, value)
