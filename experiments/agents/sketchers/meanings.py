"""What each stroke is first taken to mean, from visual similarity."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from plumbing import InputError, progress
from sketches import Sketch, render_lesions, render_sketch
from vision import Encoder, pearson


def measure_strokes(
    drawings: Mapping[str, Sketch], contexts: Iterable[Sequence[str]], encoder: Encoder
) -> dict[str, np.ndarray]:
    """For each drawing, how much each stroke adds to its resemblance to each whole drawing.

    A drawing of n strokes has 2^n subsets, so only n + 1 images are embedded: the whole, and the
    whole without each stroke. The whole's resemblances are then shared out among its strokes, by
    their length and by how much their absence changes it. A subset has the sum of its shares.

    Returns (n_strokes, n_drawings) arrays, in the order of `drawings`. Resemblance is minus the
    distance between standardised features. Its unit is the mean distance between two whole
    drawings that share a context, which makes encoders comparable.
    """
    embedded = {}
    for name, drawing in progress(drawings.items(), "Looking at strokes", unit="drawings"):
        embedded[name] = encoder.embed(render_lesions(drawing), reference=render_sketch(drawing))
    wholes = np.stack([features[0] for features in embedded.values()])
    row_of = {name: row for row, name in enumerate(drawings)}
    rivals = [(row_of[a], row_of[b]) for shown in contexts for a, b in combinations(shown, 2)]
    distances = np.sqrt(1 - pearson(wholes.astype(float)))
    unit = distances[tuple(np.transpose(rivals))].mean()
    if not unit > 0.003:
        raise InputError("The drawings all look the same. Give each object its own drawing.")

    meanings = {}
    for (name, features), distance in zip(embedded.items(), distances, strict=True):
        change = np.maximum(1 - pearson(features[1:].astype(float), features[0])[:, 0], 1e-9)
        # The change alone overrates an isolated speck, which on its own resembles nothing.
        importance = np.sqrt(change * [s.length + s.width for s in drawings[name].strokes])
        meanings[name] = np.outer(importance / importance.sum(), -distance / unit)
    return meanings
