"""Networks that torch runs on whole images, on any device."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from plumbing import InputError

from .backbone import InputFormat
from .vgg import Layer, Parameters

Forward = Callable[[torch.Tensor], torch.Tensor]
Convolve = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]

# One batch fills the device, and MPS may crash when two threads use it.
_DEVICE_TURN = threading.Lock()
# About four times what VGG needs in float32, to leave room for larger models.
_BYTES_A_PIXEL = 2400
# Tensor cores take channels in eights.
_INPUT_CHANNELS = 8
# An eighth of the largest float16, since other images may give more than a trial does.
_SAFE_ACTIVATION = 8192


class DenseNetwork:
    """Every batch is padded to one size, since torch picks its kernels, and rounding, by shape.

    `forward` takes uint8 pixels on the device, (n, height, width, 1) or (n, height, width, 3).
    """

    def __init__(self, forward: Forward, device: str, batch_size: int) -> None:
        self._forward, self._device, self._batch_size = forward, device, batch_size
        self._is_cuda = device.startswith("cuda")

    def __call__(self, images: np.ndarray, references: object = None) -> np.ndarray:
        """On CUDA the work is only queued under the lock, so other threads keep the card busy."""
        count, size = len(images), self._batch_size
        shape = (count + -count % size, *images.shape[1:3], images[0, 0, 0].size)
        pixels = torch.empty(shape, dtype=torch.uint8, pin_memory=self._is_cuda)
        pixels.numpy()[:count] = images.reshape(count, *shape[1:])
        pixels.numpy()[count:] = 255
        try:
            with _DEVICE_TURN, torch.inference_mode(), _true_float32():
                rows = [self._run(batch) for batch in pixels.split(size)]
                if self._is_cuda:
                    done = torch.cuda.Event(blocking=True)
                    done.record(torch.cuda.current_stream(self._device))
        except torch.OutOfMemoryError as error:
            raise InputError(
                'The GPU is out of memory. Stop what else is using it, or pass `device="cpu"`.'
            ) from error
        if self._is_cuda:
            done.synchronize()
        return np.concatenate([part.numpy() for part in rows])[:count]

    def _run(self, pixels: torch.Tensor) -> torch.Tensor:
        rows = self._forward(pixels.to(self._device, non_blocking=self._is_cuda))
        return rows.flatten(1).float().to("cpu", non_blocking=self._is_cuda)


def choose_batch_size(device: str, input_format: InputFormat, most: int) -> int:
    """By the card's whole memory, not what is free, so that it is the same in every run."""
    if not device.startswith("cuda"):
        return min(most, 4 if device == "cpu" else 24)
    memory = torch.cuda.get_device_properties(device).total_memory
    room = memory // (_BYTES_A_PIXEL * input_format.size[0] * input_format.size[1])
    return min(most, 1 << max(0, room.bit_length() - 1))


def normalising(model: Forward, input_format: InputFormat, precision: str, device: str) -> Forward:
    """Give `model` the usual (n, 3, height, width) floats."""
    mean, std = (
        torch.tensor(values, device=device).view(-1, 1, 1)
        for values in (input_format.mean, input_format.std)
    )

    def forward(pixels: torch.Tensor) -> torch.Tensor:
        images = (pixels.permute(0, 3, 1, 2) / 255 - mean) / std
        with ExitStack() as stack:
            if precision != "float32":
                stack.enter_context(torch.autocast(pixels.device.type, getattr(torch, precision)))
            return model(images.contiguous(memory_format=torch.channels_last))

    return forward


def vgg_forward(
    layers: Sequence[Layer],
    parameters: Parameters,
    input_format: InputFormat,
    precision: str,
    device: str,
) -> Forward:
    """VGG with channels last, and with the normalisation folded into its first layer."""
    dtype, tensors = getattr(torch, precision), {}
    for layer in (layer for layer in layers if not layer.is_pool):
        weight, bias = (tensor.detach() for tensor in parameters[layer.name])
        if layer is layers[0]:
            weight = _fold_normalisation(weight.double(), input_format).float()
        weight = weight.to(device).to(dtype)
        if layer.is_convolution:
            weight = weight.contiguous(memory_format=torch.channels_last)
        tensors[layer.name] = weight, bias.to(device, dtype)
    # Three channels of darkness, which 16 bits hold exactly, and one of ones.
    scale = torch.tensor([-1 / 256] * 3 + [0] * 5, dtype=dtype, device=device)
    offset = torch.tensor([255 / 256] * 3 + [1] + [0] * 4, dtype=dtype, device=device)
    has_cudnn = device == "cuda" and torch.backends.cudnn.enabled and torch.version.hip is None

    def run(pixels: torch.Tensor, convolve: Convolve) -> torch.Tensor:
        if pixels.shape[3] == 3:
            pixels = functional.pad(pixels, (0, _INPUT_CHANNELS - 3))
        x = torch.addcmul(offset, pixels.to(dtype), scale).permute(0, 3, 1, 2)
        for layer in layers:
            if layer.is_pool:
                # Quicker than max_pool2d.
                x = x.permute(0, 2, 3, 1).unflatten(2, (-1, 2)).unflatten(1, (-1, 2))
                x = x.amax((2, 4)).permute(0, 3, 1, 2)
                continue
            weight, bias = tensors[layer.name]
            if not layer.is_convolution:
                x = functional.linear(x.flatten(1), weight.flatten(1), bias)
                x = x.relu_() if layer.has_relu else x
            else:
                x = convolve(x, weight, bias)
        return x

    @cache
    def choose(count: int) -> Convolve:
        if not has_cudnn or precision != "float16":
            return _convolve
        seeded, shape = torch.Generator(device).manual_seed(0), (count, *input_format.size, 1)
        noise = torch.randint(256, shape, generator=seeded, dtype=torch.uint8, device=device)
        return _convolve_fused if _is_fusing_safe(partial(run, noise)) else _convolve

    return lambda pixels: run(pixels, choose(len(pixels)))


def _convolve(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.conv2d(x, weight, bias, padding=1).relu_()


def _convolve_fused(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return torch.cudnn_convolution_relu(x, weight, bias, (1, 1), (1, 1), (1, 1), 1)


def _is_fusing_safe(trial: Callable[[Convolve], object]) -> bool:
    """Whether the fused kernel agrees with the plain one at every layer, far from overflow.

    It adds zero times whatever its output's memory held, and its ReLU may turn NaN into zero. So
    its faults can look like features, whereas the plain one's reach the end as NaN.
    """
    verdicts = []

    def compare(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        plain = _convolve(x, weight, bias)
        torch.full_like(plain, torch.nan)  # Freed at once, for the next output to be put there.
        error, top = _convolve_fused(x, weight, bias).sub_(plain).abs_().max(), plain.max()
        verdicts.append(bool(error <= top / 100 and top < _SAFE_ACTIVATION))
        return plain

    try:
        trial(compare)
    except RuntimeError:  # cuDNN has no such kernel for this card.
        return False
    return all(verdicts)


def _fold_normalisation(weight: torch.Tensor, input_format: InputFormat) -> torch.Tensor:
    """White's value goes on the channel of ones, not the bias, so that zero padding stays exact."""
    mean, std = (
        weight.new_tensor(values).view(3, 1, 1) for values in (input_format.mean, input_format.std)
    )
    white = (weight * (1 - mean) / std).sum(1, keepdim=True)
    folded = torch.cat([weight * (-256 / 255) / std, white], 1)
    return functional.pad(folded, (0, 0, 0, 0, 0, _INPUT_CHANNELS - 4))


@contextmanager
def _true_float32() -> Iterator[None]:
    """By default cuDNN rounds its inputs to TF32's 10 bits, and a session may ask for more."""
    backends: Any = torch.backends
    wide = backends, backends.cudnn, backends.mkldnn
    narrow = backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv
    with ExitStack() as undo:
        undo.callback(setattr, backends.cudnn, "benchmark", backends.cudnn.benchmark)
        backends.cudnn.benchmark = False
        # Widest first: a setting that inherits is never set, since that would pin it for good.
        for setting in (*wide, *narrow):
            if (before := setting.fp32_precision) != "ieee":
                undo.callback(setattr, setting, "fp32_precision", before)
                setting.fp32_precision = "ieee"
        yield
