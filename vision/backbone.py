"""What must be known of a network before it is loaded."""

import functools
import importlib.metadata
import json
import re
from dataclasses import asdict, dataclass

from plumbing import Cache

from . import vgg
from .preprocessing import InputFormat


@dataclass(frozen=True)
class Backbone:
    repository: str | None
    """Where the Hugging Face hub has its weights."""
    input_format: InputFormat
    shapes: dict[str, tuple[int, ...]]
    """Each layer's output for one image."""
    default_layer: str
    middle_layer: str | None


def short_name(model: str) -> str:
    """A model's name without the hub's prefix, and a plain VGG's without its tag."""
    name = re.sub(r"^(hf[-_]hub:)?timm/", "", model.strip().lower())
    plain = name.removesuffix(".tv_in1k").replace("-", "")
    return plain if plain in vgg.CONVOLUTIONS_BY_BLOCK else name


@functools.cache
def describe_backbone(model: str, *, remember: bool) -> Backbone:
    if model in vgg.CONVOLUTIONS_BY_BLOCK:
        shapes = {layer.name: layer.output for layer in vgg.list_layers(model)}
        return Backbone(f"timm/{model}.tv_in1k", InputFormat(), shapes, "fc6", "pool4")
    # Asking timm takes seconds, which a run that finds all its features cached should not spend.
    known = Cache("backbones", enabled=remember)
    key = f"{model!a} timm {importlib.metadata.version('timm')}"
    if stored := known.get([key]):
        fields = json.loads(stored[key])
        tuples = {
            group: {name: tuple(values) for name, values in fields[group].items()}
            for group in ("input_format", "shapes")
        }
        return Backbone(**fields | tuples | {"input_format": InputFormat(**tuples["input_format"])})
    from .timm_models import probe_timm_model

    backbone = Backbone(*probe_timm_model(model))
    known.put({key: json.dumps(asdict(backbone)).encode()})
    return backbone
