"""Torch modules read at any layer, and the trying of a user's own module or function."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from plumbing import InputError

from .backbone import Backbone, InputFormat
from .dense import DenseNetwork, Forward, choose_batch_size, normalising

Shapes = dict[str, tuple[int, ...]]

_OUTPUT = "output"
_CONTRACT = (
    "It is given a float32 tensor (n, 3, height, width) of normalised images, and must return an"
    " array or tensor with a row for each."
)


def input_format_of(model: Any) -> InputFormat:
    """What a model made by timm says of itself, and otherwise ImageNet's usual."""
    if config := getattr(model, "pretrained_cfg", None):
        return InputFormat(*map(tuple, (config["input_size"][1:], config["mean"], config["std"])))
    return InputFormat()


def up_to(model: torch.nn.Module, layer: str) -> Forward:
    """The output of the submodule `layer`, without running the later ones."""

    def stop(module: Any, inputs: Any, output: torch.Tensor) -> None:
        raise _Reached(output)

    def forward(images: torch.Tensor) -> torch.Tensor:
        try:
            with model.get_submodule(layer).register_forward_hook(stop):
                model(images)
        except _Reached as reached:
            return reached.args[0]
        raise InputError(f"The model does not run {layer} on this device. Choose another layer.")

    return forward


class _Reached(Exception):
    """Carries a layer's output out of the model."""


@contextmanager
def noting_shapes(model: Any) -> Iterator[Shapes]:
    """Around one call on two images: the submodules that gave one row an image, once."""
    seen: dict[str, list[tuple[int, ...]]] = defaultdict(list)
    names = {module: name for name, module in _submodules(model) if name}
    shapes: Shapes = {}

    def note(module: Any, inputs: Any, output: Any) -> None:
        seen[names[module]].append(tuple(output.shape) if torch.is_tensor(output) else ())

    with ExitStack() as hooks:
        for module in names:
            hooks.enter_context(module.register_forward_hook(note))
        yield shapes
    for name, calls in sorted(seen.items(), key=lambda entry: entry[0].count(".")):
        if len(calls) == 1 and calls[0][:1] == (2,):
            shapes[name] = calls[0][1:]


def describe_own(model: Callable[..., Any], device: str) -> Backbone:
    """Try a user's model before the long work, and refuse one whose rows are not an image's own."""
    input_format, run = input_format_of(model), _own_forward(model, _OUTPUT)
    shapes: list[tuple[int, ...]] = []

    def forward(images: torch.Tensor) -> torch.Tensor:
        shapes.append(tuple((output := run(images)).shape[1:]))
        return output

    home, images = _home(model, device), _trial_images(input_format)
    network = DenseNetwork(normalising(forward, input_format, "float32", home), home, 2)
    with noting_shapes(model) as layers:
        first = network(images[[0, 1]])[0]
    if not np.isfinite(first).all():
        raise InputError("`model=` gives values that are not finite numbers.")
    again = network(images[[2, 0]])[1]
    if shapes[0] != shapes[1] or not np.abs(first - again).max() <= 1e-3 * np.abs(first).max():
        raise InputError(
            "`model=` gives an image different features in different batches. It must not be"
            " random, nor pool over images; if it calls a torch module, set that to `.eval()`."
        )
    layers = layers if isinstance(model, torch.nn.Module) else {}
    return Backbone(input_format, layers | {_OUTPUT: shapes[0]}, _OUTPUT)


def own_network(
    model: Callable[..., Any],
    layer: str,
    input_format: InputFormat,
    precision: str,
    device: str,
    most: int,
) -> DenseNetwork:
    home = _home(model, device)
    forward = normalising(_own_forward(model, layer), input_format, precision, home)
    return DenseNetwork(forward, home, choose_batch_size(home, input_format, most))


def fingerprint_own(model: Callable[..., Any], layer: str, device: str) -> str:
    """A hash of what a model gives for fixed images now, since neither name nor code tells that."""
    input_format = input_format_of(model)
    network = own_network(model, layer, input_format, "float32", device, 3)
    return hashlib.sha256(network(_trial_images(input_format)).data).hexdigest()


def _own_forward(model: Callable[..., Any], layer: str) -> Forward:
    call = up_to(model, layer) if isinstance(model, torch.nn.Module) and layer != _OUTPUT else model

    def forward(images: torch.Tensor) -> torch.Tensor:
        training = [module for _, module in _submodules(model) if module.training]
        try:
            for module in training:
                module.training = False
            output = call(images.contiguous())
            rows = output if torch.is_tensor(output) else torch.tensor(np.asarray(output, "f"))
        except Exception as error:  # The user's own code.
            raise InputError(f"`model=` failed with {error!r}. {_CONTRACT}") from error
        finally:
            for module in training:
                module.training = True
        if rows.ndim < 2 or len(rows) != len(images) or not rows.numel():
            raise InputError(
                f"`model=` gave the shape {tuple(rows.shape)} for {len(images)} images. {_CONTRACT}"
            )
        return rows

    return forward


def _submodules(model: Any) -> list[tuple[str, torch.nn.Module]]:
    """Those of a module, or of the one whose method this is."""
    owner = getattr(model, "__self__", model)
    return list(owner.named_modules()) if isinstance(owner, torch.nn.Module) else []


def _home(model: Any, device: str) -> str:
    """The user's model is never moved, so its images go to where its parameters are."""
    places = (str(p.device) for _, module in _submodules(model) for p in module.parameters())
    home = next(places, "cpu" if device == "auto" else device)
    if device != "auto" and not home.startswith(device):
        raise InputError(f'`model=` is on {home}. Move it with `.to("{device}")`.')
    return home


def _trial_images(input_format: InputFormat) -> np.ndarray:
    """Lines, noise and a blank."""
    images = np.full((3, *input_format.size, 3), 255, np.uint8)
    images[0, ::29], images[0, :, ::41] = 0, 0
    images[1] = np.random.default_rng(0).integers(0, 256, images[1].shape)
    return images
