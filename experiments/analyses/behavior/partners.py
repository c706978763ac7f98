"""What happens to the size of messages when partners change."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from experiments.stats.mixed import MixedFit
from plumbing import InputError
lazy from conventions import meet_partners

from .models import as_clause
from .trends import Design, fit_by_game, judge_effect

# Each result's fixed effects. The last is the one that is tested.
TERMS = {
    "jump": ["new_partner"],
    "jump_change": ["new_partner", "swap", "new_partner:swap"],
    "generalisation": ["first_meeting"],
}
# The SDs of the community's lexicon and of a partner's around it. Each model's prior is as wide.
POOLING = {"No pooling": (0, 2**0.5), "Partial pooling": (1, 1), "Complete pooling": (2**0.5, 0)}


@dataclass(frozen=True)
class Partners:
    """The tests, in `unit`s a message.

    rows : a row for each message, which is what `partners.csv` holds
    effects : by the names in `TERMS`, each None where `reasons` says why
    """

    unit: str
    rows: pd.DataFrame
    effects: dict[str, dict[str, float] | None]
    fits: dict[str, MixedFit]
    reasons: dict[str, str]

    @property
    def pattern(self) -> str | None:
        """The model of pooling whose two predictions both hold, where one does."""
        jump, slope = self.effects["jump"], self.effects["generalisation"]
        # Under complete pooling messages go on shrinking, so a fall at the swap is no objection.
        if not jump or not slope or slope["low"] > 0:
            return None
        patterns = {(True, True): "partial", (True, False): "no", (False, True): "complete"}
        found = patterns.get((bool(jump["low"] > 0), bool(slope["high"] < 0)))
        return found and f"{found} pooling"

    def results(self) -> dict[str, Any]:
        effects = {
            name: effect and effect | {"formula": self.fits[name].formula}
            for name, effect in self.effects.items()
        }
        means = self.rows.groupby(["partner", "repetition"])[self.unit].mean()
        size = [part.tolist() for _, part in means.groupby("partner")]
        return effects | {"pattern": self.pattern, "size": size, "not_fitted": self.reasons}


def compare_partners(design: Design) -> Partners | None:
    """None without stages, or without the messages' sizes."""
    if not design.has_stages or not design.size:
        return None
    rows = mark_meetings(design.rows.dropna(subset=design.size), design.size)
    effects: dict[str, dict[str, float] | None] = dict.fromkeys(TERMS)
    fits, reasons = {}, {}
    for name in TERMS:
        try:
            fits[name], effects[name] = judge_partners(rows, design.size, name)
        except InputError as error:
            reasons[name] = as_clause(str(error))
    return Partners(design.size, rows, effects, fits, reasons)


def mark_meetings(messages: pd.DataFrame, unit: str) -> pd.DataFrame:
    """Number `partner` and the `repetition` with them from 1, and add the models' predictors.

    new_partner : 0.5 in the first repetition after a swap, and -0.5 in the last before it
    swap : which swap that is, centred
    first_meeting : which partner this is, centred, in the first repetition with each
    """
    rows = messages.filter(["game", "trial", "sender", "target", unit])
    rows["partner"] = partner = messages["stage"].rank(method="dense").astype(int)
    stage = [rows["game"], partner]
    rows["repetition"] = step = (
        1 + messages["repetition"] - messages["repetition"].groupby(stage).transform("min")
    )
    is_long = step.groupby(stage).transform("max") > 1
    is_after, is_before = (
        (step == 1) & is_long,
        (step == step.groupby(stage).transform("max")) & is_long,
    )
    swap = (partner - is_after).where(is_after | is_before)
    # A swap counts only where the game has both of its sides.
    swap = swap.where(is_after.groupby([rows["game"], swap]).transform("nunique") == 2)
    return rows.assign(
        new_partner=(is_after - 0.5).where(swap.notna()),
        swap=swap - (swap.min() + swap.max()) / 2,
        first_meeting=(partner - (1 + partner.max()) / 2).where(step == 1),
    )


def judge_partners(
    rows: pd.DataFrame, unit: str, name: str
) -> tuple[MixedFit, dict[str, float] | None]:
    terms = TERMS[name]
    rows = rows.dropna(subset=terms[0])
    if rows.empty:
        raise InputError("it needs two or more repetitions with each partner")
    if "swap" in terms and rows["swap"].nunique() < 2:
        raise InputError("it needs three or more partners")
    model = fit_by_game(rows, unit, terms, [])
    return model, judge_effect(model, terms[-1], model.groups["game"] - 1)


def predict_pooling(n_partners: int, n_repetitions: int) -> dict[str, np.ndarray]:
    """Each model's doubt of being understood, as (n_partners, n_repetitions).

    A speaker who doubts more says more, so this is the shape that message size should take.
    """
    sizes = {"trials": n_partners * n_repetitions, "trials_per_partner": n_repetitions}
    return {
        name: 1 - meet_partners(*sds, **sizes)[:, 0, 0].reshape(n_partners, n_repetitions)  # type: ignore[arg-type]
        for name, sds in POOLING.items()
    }
