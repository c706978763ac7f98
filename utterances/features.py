"""A study's text as `Features`, which every analysis of similarity takes in its place."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from plumbing import InputError, name_some, say
from vision import Features, holds_features, load_features

from .embedding import TextEncoder
from .reading import read_utterances

# A features file holds only numbers, but a description without a vector still has a length.
_WITHOUT = "without_vector"


def embed_utterances(
    source: Any, encoder: TextEncoder | None = None, columns: Mapping[str, str] | None = None
) -> Features:
    """A vector for each description that has one, with its labels, `text` and `words`.

    source : anything that `read_utterances` reads
    encoder : the model and the language; by default, whatever suits the text
    columns : label to column, where the usual names do not serve
    """
    encoder = encoder or TextEncoder()
    table = read_utterances(source, columns, spelling=encoder.spelling).table
    encoder = encoder.suited_to(table)
    matrix = encoder.embed(table["text"])
    lacking = np.isnan(matrix[:, 0])
    if lacking.all():
        raise InputError("No description has a word with a vector. Try a sentence `model=`.")
    if lacking.any():
        say(f"No vector for {lacking.sum():,} descriptions: {name_some(table['id'][lacking], 3)}.")
    others = {_WITHOUT: json.loads(table[lacking].to_json(orient="records"))}
    return Features(matrix[~lacking], table[~lacking], encoder.provenance | others)


def holds_text_features(source: object) -> bool:
    """Whether this is features of text, in memory or in a file, whose vectors are not loaded."""
    if isinstance(source, Features):
        return source.provenance.get("medium") == "text"
    if not holds_features(source):
        return False
    try:
        with np.load(Path(str(source))) as arrays:
            return json.loads(str(arrays["provenance"]))["medium"] == "text"
    except (KeyError, TypeError, ValueError, OSError, BadZipFile):  # loading it will say why
        return False


def read_text_features(source: Any, encoder: TextEncoder) -> Features:
    """What `embed_utterances` made, with a row of NaN for each description without a vector."""
    features = source if isinstance(source, Features) else load_features(source)
    provenance = dict(features.provenance)
    if encoder.model not in (None, provenance.get("model")) or encoder.spelling is not None:
        raise InputError(
            f"These features were already made, with {provenance.get('model')}. Leave out"
            " `model=` and `spelling=`, or start again from the text."
        )
    others = pd.DataFrame(provenance.pop(_WITHOUT, []))
    if "pair" in others:  # the rest may have been taken out of the features since
        others = others[others["pair"].isin(features.labels["pair"])]
    matrix = np.pad(features.matrix, ((0, len(others)), (0, 0)), constant_values=np.nan)
    return Features(matrix, pd.concat([features.labels, others]), provenance)
