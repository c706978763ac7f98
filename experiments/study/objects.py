"""The objects that messages are about: their pictures, and a target's lead in its context."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plumbing import InputError, name_some, tidy_name
from sketches import is_blank, read_sketches, render_sketch
from vision import find_object_pictures, read_image

from .trials import join_context, split_context

Objects = str | Path | Mapping[str, np.ndarray] | Mapping[str, Path]


def read_objects(objects: Objects, needed: Collection[str] = ()) -> Mapping[str, np.ndarray]:
    """Pictures by object name, from a folder of images, a stimuli folder, or as given.

    `needed`, the names that will be asked for, helps to find them in a folder with subfolders.
    """
    if isinstance(objects, str | Path):
        return _Pictures(find_object_pictures(objects, needed, svg=True))
    if not objects:
        raise InputError("There are no pictures of objects.")
    return _Pictures({tidy_name(name): picture for name, picture in objects.items()})


def read_needed(objects: Objects, needed: Collection[str]) -> dict[str, np.ndarray]:
    """The pictures of just these objects, in order of name. Each must have one."""
    pictures = read_objects(objects, needed)
    if missing := sorted(set(needed) - set(pictures)):
        raise InputError(
            f"The design's objects {name_some(missing)} have no picture."
            f" There are pictures of {name_some(pictures)}."
        )
    return {name: pictures[name] for name in sorted(needed)}


class _Pictures(Mapping[str, np.ndarray]):
    """Each is read when it is asked for, since a stimuli folder may hold thousands."""

    def __init__(self, sources: Mapping[str, Path | np.ndarray]) -> None:
        self._sources = sources

    def __getitem__(self, name: str) -> np.ndarray:
        source = self._sources[name]
        picture = _read_picture(source) if isinstance(source, Path) else source
        if is_blank(picture):
            raise InputError(f"The picture of {name} is empty: it is all of one colour.")
        return picture

    def __contains__(self, name: object) -> bool:
        return name in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)


def _read_picture(file: Path) -> np.ndarray:
    is_svg = file.suffix.lower() == ".svg"
    return render_sketch(next(read_sketches(file))) if is_svg else read_image(file)


def list_objects(labels: pd.DataFrame) -> list[str]:
    """Every mention of an object, as a target or in a context."""
    named = labels.reindex(columns=["target", "context"])
    in_contexts = (name for context in named["context"] for name in split_context(context))
    return [*named["target"].dropna(), *in_contexts]


def rename_objects(labels: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """The same labels, with these new names in `target` and `context`."""

    def rename(context: str) -> str:
        return join_context(names.get(name, name) for name in split_context(context))

    changes = {"target": lambda name: names.get(name, name), "context": rename}
    return labels.assign(
        **{
            c: labels[c].map(change, na_action="ignore")
            for c, change in changes.items()
            if c in labels
        }
    )


def spell_as_pictures(labels: pd.DataFrame, pictures: Collection[str]) -> pd.DataFrame:
    """Labels whose objects are in the letter case of their pictures' names."""
    named = set(list_objects(labels))
    unclaimed = {name.casefold(): name for name in pictures if name not in named}
    absent = (name for name in named if name not in pictures)
    return rename_objects(labels, {n: unclaimed.get(n.casefold(), n) for n in absent})


def list_distractors(labels: Mapping[Any, Any]) -> list[str]:
    """The objects of a message's `context` other than its target; none if it has no context."""
    names = dict.fromkeys(split_context(labels.get("context")))
    return [name for name in names if name != labels.get("target")]


def target_margin(resemblance: np.ndarray, target: int, distractors: list[int]) -> np.ndarray:
    """Resemblance to the target, less the mean for its distractors. The last axis is objects."""
    return resemblance[..., target] - resemblance[..., distractors].mean(axis=-1)
