"""Everything that `behavior` computes, as the report is handed it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from .models import Model
from .partners import Partners
from .reading import Study
from .screening import Sample
from .trends import Design, Trend


@dataclass(repr=False)
class Results:
    """`Behavior` describes the fields."""

    study: Study
    sample: Sample
    curves: pd.DataFrame
    tests: pd.DataFrame
    changes: pd.DataFrame
    models: list[Model]
    design: Design
    trends: list[Trend]
    means: pd.DataFrame
    conditions: pd.DataFrame
    partners: Partners | None
    partner_means: pd.DataFrame

    @cached_property
    def member(self) -> str:
        """What the independent unit of the trends is called."""
        rows = self.design.rows
        is_alone = "receiver" in rows and (rows["receiver"] == "").all()
        is_watching = (rows["game"] != rows["pair"]).any()
        return (
            "participant"
            if is_alone or is_watching
            else "pair"
            if self.sample.has_tests
            else "game"
        )

    def list_trend_tests(self) -> Iterator[tuple[str, str, dict[str, float]]]:
        """The measure, name and numbers of each test of the trends and of partners."""
        for trend in self.trends:
            if trend.repetition:
                yield trend.measure, "per repetition", trend.repetition
            for tests, suffix in (
                (trend.differences, ""),
                (trend.interactions, ", per repetition"),
            ):
                for level, test in tests.items():
                    yield trend.measure, f"{level} against {self.design.levels[0]}{suffix}", test
        for name, effect in self.partners.effects.items() if self.partners else ():
            if effect and self.partners:
                yield self.partners.unit, _PARTNER_TESTS[name], effect


_PARTNER_TESTS = {
    "jump": "jump at a new partner",
    "jump_change": "change in that jump, per swap",
    "generalisation": "first repetition, per partner",
}
