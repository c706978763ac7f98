"""The models that can play a live game with a person, by name."""

import importlib
import runpy
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy import pandas as pd

from plumbing import InputError, name_some
lazy from experiments.study.cropping import crop_alike, trace_edges
lazy from experiments.study.objects import read_needed
lazy from experiments.study.resemblance import Bridge
lazy from sketches import Sketch, is_blank, render_sketch
lazy from vision import Encoder

from .player import Player
lazy from .adapting import Adaptation, Frozen
lazy from .lstm import LstmCaptioner
lazy from .observing import split_strokes
lazy from .pretrained import BATCH_SIZE, CANDIDATES, PretrainedCaptioner
lazy from .talkers import Talker
lazy from .viewers import Appearance, Learner, ModelViewer, Prior

PARTNERS = ("viewer", "listener", "speaker")
type Model = str | Callable[[], Player[Any]]


@dataclass(frozen=True)
class Partner:
    """A loaded model.

    make : gives a fresh player for each game. Players may be called from different threads
    medium : "drawing" or "text", if it knows only one
    sends, receives : the roles that it can take
    sends_first : whether, given the choice, it takes the seat that sends first
    """

    make: Callable[[], Player[Any]]
    medium: str | None = None
    sends: bool = True
    receives: bool = True
    sends_first: bool = False


def load_partner(
    model: Model, pictures: Mapping[str, Path], encoder: Any = None, *, objects: Sequence[str] = ()
) -> Partner:
    """Load a model, once for all its games.

    model : one of `PARTNERS`; `listener:FILE` or `speaker:FILE`, for a saved captioner in place of
        the pretrained one; a class of players; or its name, as `module:Class` or `file.py:Class`.
        A class may state `medium`, `sends` and `receives`, as in `Partner`
    pictures : the files of the design's objects, by name
    encoder : the network that sees pictures and drawings
    objects : the names of all the design's objects, including those shown as words
    """
    if model == "viewer":
        return _load_viewer(pictures, encoder)
    if isinstance(model, str):
        role, _, path = model.partition(":")
        if role in ("listener", "speaker") and not path.isidentifier():
            make_talker = _load_talkers(path, pictures, objects)
            return Partner(make_talker, "text", sends_first=role == "speaker")
    make = _find_class(model) if isinstance(model, str) else model
    stated = {name: getattr(make, name, None) for name in ("medium", "sends", "receives")}
    return Partner(make, **{name: value for name, value in stated.items() if value is not None})


def _find_class(name: str) -> Any:
    home, _, attribute = name.rpartition(":")
    if not (home and attribute.isidentifier()):
        raise InputError(
            f"`partner=` cannot be {name!r}. Choose from {name_some(PARTNERS)}, or name a class of"
            " your own as file.py:Class or module:Class."
        )
    is_file = home.endswith(".py")
    sys.path.insert(0, str(Path(home).parent if is_file else Path.cwd()))
    found = runpy.run_path(home) if is_file else vars(importlib.import_module(home))
    if not callable(found.get(attribute)):
        raise InputError(f"{home} has no class {attribute}.")
    return found[attribute]


def _load_viewer(pictures: Mapping[str, Path], encoder: Any) -> Partner:
    """The learning viewer. Its prior is how much a drawing resembles each object's picture."""
    if not pictures:
        raise InputError("The viewer needs the objects as pictures, and this design has none.")
    bridge, lock = Bridge(read_needed(pictures, pictures), encoder or Encoder()), threading.Lock()
    # With no other pairs to average, the objects' outlines stand for what all drawings share.
    outlines = bridge.encoder.embed(map(trace_edges, bridge.cropped))
    bridge.compare_features(outlines[:1])  # embeds the objects, before anybody is waiting
    prior = Prior(bridge.to_vectors(outlines), pd.DataFrame({"pair": "", "target": bridge.names}))

    def see(sketch: Sketch) -> Appearance:
        if is_blank(sketch):
            nothing = np.zeros_like(bridge.to_vectors(outlines[:1]))
            return Appearance(nothing, dict.fromkeys(bridge.names, 0.0))
        images = crop_alike(map(render_sketch, [sketch, *split_strokes(sketch)]))
        with lock:
            features = bridge.encoder.embed(images)
        resemblance = dict(zip(bridge.names, bridge.compare_features(features[:1])[0], strict=True))
        return Appearance(bridge.to_vectors(features), resemblance)

    def make() -> Player[Sketch]:
        seen: dict[str, Appearance] = {}

        def recall(sketch: Sketch) -> Appearance:
            return seen.get(sketch.id) or seen.setdefault(sketch.id, see(sketch))

        return ModelViewer(recall, prior, Learner(), np.random.default_rng(0).random)

    return Partner(make, "drawing", sends=False)


def _load_talkers(
    path: str, pictures: Mapping[str, Path], objects: Sequence[str]
) -> Callable[[], Player[str]]:
    """Adapting players, from the captioner saved at `path` or else from the pretrained one."""
    if path:
        frozen = Frozen(LstmCaptioner.load(path))
        make = partial(Talker, frozen)
    elif pictures:
        frozen = Frozen(PretrainedCaptioner(read_needed(pictures, pictures)))
        make = partial(Talker, frozen, Adaptation(batch_size=BATCH_SIZE), candidates=CANDIDATES)
    else:
        raise InputError(
            "The pretrained captioner needs the objects as pictures, and this design has none."
            " Name a captioner that `listen` saved, as listener:captioner.safetensors."
        )
    frozen.columns(sorted({*pictures, *objects}))
    _ = frozen.captions  # now, before anybody is waiting
    return make
