"""Fitted mixed models and embedding networks, as a report describes them."""

from collections.abc import Mapping
from typing import Any, Protocol

import pandas as pd

from .blocks import Block, Tabulation
from .formats import plural


class Fitted(Protocol):
    """A linear or logistic mixed model."""

    @property
    def formula(self) -> str: ...
    @property
    def n(self) -> int: ...
    @property
    def singular(self) -> bool: ...
    @property
    def fixed(self) -> pd.DataFrame: ...
    @property
    def random(self) -> pd.DataFrame: ...


def model_tables(title: str, fit: Fitted, remark: str = "") -> list[Block]:
    """The fixed and random effects, under a caption with the formula."""
    caption = f"{title}: {fit.formula}. {plural(fit.n, 'row')}."
    if fit.singular:
        caption += " The fit is singular: a variance is zero or a correlation is ±1."
    random = fit.random.loc[:, (fit.random.notna() & (fit.random != "")).any()]
    return [Tabulation(fit.fixed, f"{caption} {remark}".strip()), Tabulation(random)]


def describe_features(noun: str, width: int, provenance: Mapping[str, Any]) -> str:
    """A methods sentence on how each message became a vector of `width` values."""
    if not {"model", "layer"} <= set(provenance):
        return f"Each {noun} was represented by {width:,} features."
    prepared = {
        "whole": "laid over white and resized whole, then ",
        "authors": "padded and cropped to its centre, without normalisation, then ",
    }.get(str(provenance.get("preprocessing")), "")
    return (
        f"Each {noun} was {prepared}represented by the {width:,} activations of layer"
        f" {provenance['layer']} of {str(provenance['model']).replace('vgg', 'VGG-')}."
    )
