"""Any of timm's models, read at any layer.

A layer is `pooled` (what the classifier would receive), `map0`, `map1`, ... (timm's feature maps,
as channels x height x width, also for transformers), or the name of one of the model's modules.
"""

import difflib
import textwrap
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models._hub import HF_WEIGHTS_NAME, _get_safe_alternatives

from plumbing import InputError, name_some

from .backbone import Backbone
from .dense import Forward
from .modules import input_format_of, noting_shapes, up_to
from .weights import read_weights

_POOLED = "pooled"
_MIDDLE_STRIDE = 16


def describe(name: str) -> Backbone:
    """Found by passing an image through the untrained model."""
    model = _create(name)
    config = model.pretrained_cfg
    input_format = input_format_of(model)
    image = torch.zeros(1, 3, *input_format.size)
    with torch.inference_mode():
        has_maps = hasattr(model, "forward_intermediates")
        maps = [tuple(found.shape[1:]) for found in _maps(model, image, None)] if has_maps else []
        # Two images, since a module that gives the same output for any batch is no layer.
        with noting_shapes(model) as modules:
            pooled = tuple(model(image.expand(2, -1, -1, -1)).shape[1:])
    modules = {name: shape for name, shape in modules.items() if name not in _classifiers(model)}
    shapes = {_POOLED: pooled} | {f"map{i}": shape for i, shape in enumerate(maps)} | modules
    middle = f"map{_middle_map(maps, input_format.size[0])}" if maps else None
    repository, file = config.get("hf_hub_id"), config.get("hf_hub_filename") or HF_WEIGHTS_NAME
    files = (*_get_safe_alternatives(file), file) if repository else ()
    return Backbone(input_format, shapes, _POOLED, middle, repository or config.get("url"), files)


def timm_forward(name: str, layer: str, weights: Path, device: str) -> Forward:
    model = _create(name)
    _load_weights(model, weights, name)
    model.to(device)
    if layer == _POOLED:
        return model
    if layer in dict(model.named_modules()):
        return up_to(model, layer)
    return lambda images: _maps(model, images, [int(layer.removeprefix("map"))])[0]


def _create(name: str) -> Any:
    # Without this check, timm would take "hf-hub:" and "local-dir:" names as places to load from.
    if ":" in name or not timm.is_model(name):
        close = difflib.get_close_matches(name, timm.list_models())
        raise InputError(
            f"`model=` cannot be {name!r}. Choose vgg19, vgg16 or a name from timm.list_models()"
            + (f", such as {name_some(close)}." if close else ".")
        )
    architecture, _, tag = name.partition(".")
    tagged = timm.list_pretrained(f"{architecture}.*")
    if tag and name not in tagged:
        choices = name_some([architecture, *tagged], 60)
        raise InputError(f"`model=` cannot be {name!r}. Choose from {choices}.")
    return timm.create_model(name, num_classes=0).eval()


def _load_weights(model: Any, path: Path, name: str) -> None:
    """Fill every tensor of `model`. timm lets missing ones pass once the classifier is gone."""
    wanted, is_numpy = model.state_dict(), path.suffix == ".npz"
    state = {} if is_numpy else read_weights(path)
    state_is_own = all(
        key in state and getattr(state[key], "shape", None) == tensor.shape
        for key, tensor in wanted.items()
    ) and all(key in wanted or _in_head(model, key) for key in state)
    try:
        if not state_is_own:
            # Its authors' own checkpoint, perhaps, which timm converts and checks.
            source = {"file": str(path), "state_dict": state or None, "custom_load": is_numpy}
            whole = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source)
            state = whole.state_dict()
        model.load_state_dict({key: state[key] for key in wanted})
    except Exception as error:  # Each family's converter fails in its own way.
        detail = textwrap.shorten(str(error).strip().rpartition("\n")[2], 200).rstrip(". ")
        raise InputError(
            f"{path} does not hold {name}'s weights: {detail}. Name the model that it belongs to"
            " with `model=`."
        ) from error


def _classifiers(model: Any) -> list[str]:
    names = model.pretrained_cfg.get("classifier") or ()
    return [names] if isinstance(names, str) else list(names)


def _in_head(model: Any, name: str) -> bool:
    return name.partition(".")[0] in {head.partition(".")[0] for head in _classifiers(model)}


def _maps(model: Any, images: torch.Tensor, indices: list[int] | None) -> list[torch.Tensor]:
    read = partial(model.forward_intermediates, images, indices=indices, intermediates_only=True)
    try:
        return read(norm=True, stop_early=True)
    except AssertionError:  # Hiera has no norm for its maps.
        return read()


def _middle_map(maps: list[tuple[int, ...]], input_height: int) -> int:
    """The last map with a stride of at most 16, or two thirds of the way up a plain transformer."""
    if len(set(maps)) == 1:
        return max(0, 2 * len(maps) // 3 - 1)
    fine = [i for i, shape in enumerate(maps) if round(input_height / shape[-2]) <= _MIDDLE_STRIDE]
    return max(fine, default=0)
