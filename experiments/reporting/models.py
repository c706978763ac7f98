"""A fitted mixed model, as a report shows it."""

from typing import Protocol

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
