"""Fitted mixed models and embedding networks, as a report describes them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .blocks import Block, Tabulation
from .formats import plural

if TYPE_CHECKING:
    from experiments.stats.mixed import MixedFit


def model_tables(title: str, fit: "MixedFit", remark: str = "") -> list[Block]:
    """The fixed and random effects, under a caption with the formula."""
    caption = f"{title}: {fit.formula}. {plural(fit.n, 'row')}."
    if fit.singular:
        caption += " The fit is singular: a variance is zero or a correlation is ±1."
    # The standard deviations say all that the variances do.
    random = fit.random.drop(columns="variance").rename(columns={"other": "correlated with"})
    random = random.loc[:, (random.notna() & (random != "")).any()]
    return [
        Tabulation(fit.fixed, f"{caption} {remark}".strip()),
        Tabulation(random, f"{title}: random effects."),
    ]


def describe_features(noun: str, width: int, provenance: Mapping[str, Any]) -> str:
    """A methods sentence on how each message became a vector of `width` values."""
    if "method" in provenance:
        return f"Each {noun} was represented by {provenance['method']} ({width:,} values)."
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
