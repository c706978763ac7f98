"""For any design: change over repetitions, and differences between conditions.

Every effect that varies within a game gets a random slope by game, so the game is the unit.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from experiments.stats.mixed import MixedFit, fit
from experiments.stats.permutation import holm
from experiments.study.series import mark_shared
from plumbing import InputError

from .models import MIN_UNITS, as_clause
from .reading import SIZES
from .screening import Sample

MAX_LEVELS = 8
RESPONSES = {
    "accuracy": "correct",
    "time": "log_time",
    "strokes": "strokes",
    "words": "words",
    "efficiency": "efficiency",
}
_MIN_LEVELS = 4
_LABELS = ["game", "pair", "trial", "stage", "repetition", "sender", "receiver", "target", "level"]


@dataclass(frozen=True)
class Design:
    """The trials that the models see, and the shape of the study.

    rows : the responses and predictors, which is what `measures.csv` holds
    levels : the factor's levels, the baseline first; none if it does not vary
    contrasts : the column that sets each other level against the baseline
    is_within : whether some game has several levels
    groups : the groups that the rows come from
    is_partial : whether other groups, or control objects, were left to the source's comparisons
    """

    rows: pd.DataFrame
    levels: list[str]
    contrasts: dict[str, str]
    is_within: bool
    groups: list[str]
    is_partial: bool
    notes: list[str]

    @property
    def measures(self) -> list[str]:
        return [name for name, column in RESPONSES.items() if column in self.rows]

    @property
    def size(self) -> str | None:
        """The unit of most messages, strokes or words."""
        return max(filter(self.rows.__contains__, SIZES), key=self.rows.count().get, default=None)

    @property
    def compared(self) -> pd.DataFrame:
        """The rows at repetitions that every level has."""
        return self.rows.dropna(subset=list(self.rows.filter(["practice"])))

    @property
    def has_stages(self) -> bool:
        return "partner" in self.rows


@dataclass(frozen=True)
class Trend:
    """One measure's model, or the `reason` that it has none.

    repetition : the change per repetition, averaged over the levels
    differences : each level minus the baseline, at the middle repetition
    interactions : each level's change per repetition, minus the baseline's
    """

    measure: str
    fit: MixedFit | None = None
    reason: str = ""
    repetition: dict[str, float] | None = None
    differences: dict[str, dict[str, float]] = field(default_factory=dict)
    interactions: dict[str, dict[str, float]] = field(default_factory=dict)

    def results(self) -> dict[str, Any]:
        if self.fit is None:
            return {"not_fitted": self.reason}
        effects = {
            name: getattr(self, name) for name in ("repetition", "differences", "interactions")
        }
        return effects | {"formula": self.fit.formula}


def lay_out(sample: Sample, by: str, is_chosen: bool) -> Design:
    """The responses, and predictors that are centred so that each effect is an average one.

    efficiency : z(correct) - z(log time) over the whole study, so that games can differ in it
    practice : the repetition with this partner; missing where some level lacks it
    partner : which partner this is, where there are stages
    bend : the square of `practice`, less its linear part, where games of compared levels end apart
    """
    trials, notes = _choose_trials(sample, by, is_chosen), []
    groups = [group for group in sample.groups if (trials["group"] == group).any()]
    is_partial = len(trials) < len(sample.trials)
    if (is_blank := trials["level"] == "").any() and not is_blank.all():
        notes.append(f"Left {is_blank.sum():,} trials with no {by} out of the models.")
        trials = trials[~is_blank]
    rows = trials.filter(_LABELS).reset_index(drop=True)
    game = pd.factorize(rows["game"])[0]
    message = trials.groupby(["participant", "trial", *rows.filter(["sender"])]).ngroup().to_numpy()
    is_first = ~pd.Series(message).duplicated().to_numpy()
    if not is_first.all():
        rows["message"] = message + 1
    correct, time = (
        trials["correct"].to_numpy(float, na_value=np.nan),
        np.log(trials["rt"].to_numpy()),
    )
    responses = {"correct": correct, "log_time": time}
    is_sent = is_first & (trials["group"] == "communication").to_numpy()
    responses |= {size: np.where(is_sent, trials[size], np.nan) for size in SIZES}
    is_scored = ~np.isnan(correct + time)
    responses["efficiency"] = _standardise(correct, is_scored) - _standardise(time, is_scored)
    rows = rows.assign(**{name: v for name, v in responses.items() if not np.isnan(v).all()})

    practice = rows["repetition"]
    if "stage" in rows and rows["stage"].groupby(game).nunique().max() > 1:
        practice = practice - practice.groupby([game, rows["stage"]]).transform("min")
        rows["partner"] = _centre(rows["stage"].rank(method="dense"))
    is_shared = mark_shared(practice, rows["level"])
    if practice.nunique() > 1:
        rows["practice"] = _centre(practice)

    levels = sorted(rows["level"].unique(), key=_in_order)
    n_games = rows["game"].groupby(rows["level"]).nunique()
    if len(levels) > MAX_LEVELS:
        notes.append(
            f"Not compared by {by}: it has {len(levels):,} levels, and the limit is {MAX_LEVELS}."
        )
        levels = []
    elif len(levels) > 1 and n_games.min() < MIN_UNITS <= game.max() + 1:
        notes.append(f"Not compared by {by}: {n_games.idxmin()} has fewer than {MIN_UNITS} games.")
        levels = []
    elif not is_shared.any():
        notes.append(f"Not compared by {by}: no repetition has all of its levels.")
        levels = []
    elif not is_shared.all():
        notes.append(
            f"Left {(~is_shared).sum():,} trials out of the trends and the comparison by {by},"
            " since some level lacks their repetitions."
        )
        rows["practice"] = _centre(practice[is_shared])
    elif len(levels) < 2 and is_chosen:
        notes.append(f"Not compared by {by}: it is the same in every trial.")
    levels = levels if len(levels) > 1 else []
    contrasts = dict(zip(levels[1:], _name_contrasts(levels), strict=True))
    for level, name in contrasts.items():
        rows[name] = (rows["level"] == level) - 1 / len(levels)
    if levels and "practice" in rows:
        steps = rows["practice"].dropna().unique()
        # Change is quickest at first, so games that stop early would make their level look steeper.
        if len(steps) > 2 and rows["practice"].groupby(game).max().nunique() > 1:
            line = np.polyfit(steps, steps**2, 1)
            rows["bend"] = (rows["practice"] ** 2 - np.polyval(line, rows["practice"])).round(6)
    is_within = bool(levels) and rows["level"].groupby(game).nunique().max() > 1
    return Design(rows, levels, contrasts, bool(is_within), groups, is_partial, notes)


def _choose_trials(sample: Sample, by: str, is_chosen: bool) -> pd.DataFrame:
    """The first group, unless the factor lies between groups. No objects that are only tests."""
    trials = sample.trials
    first = trials[trials["group"] == sample.groups[0]]
    trials = trials if is_chosen and first["level"].nunique() < 2 else first
    is_control = trials["condition"] == "control"
    is_test = sample.has_tests and (trials.loc[is_control, "phase"] != "repeated").all()
    is_wanted = is_control.all() or (is_chosen and by.casefold() == "condition")
    return trials[~is_control] if is_test and not is_wanted else trials


def _standardise(values: np.ndarray, used: np.ndarray) -> np.ndarray:
    if not used.any() or np.ptp(values[used]) == 0:
        return np.where(used, 0, np.nan)
    return np.where(used, (values - values[used].mean()) / values[used].std(), np.nan)


def _centre(values: pd.Series[Any]) -> pd.Series[float]:
    """On the middle trial, which a few long games cannot pull away from the data."""
    middle = (values.min() + values.max()) / 2
    return values - (middle if abs(middle - values.mean()) < 0.25 else round(values.mean(), 2))


def _in_order(level: str) -> tuple[bool, float, str]:
    is_number = re.fullmatch(r"-?\d+(\.\d+)?", level)
    return (
        level not in ("control", "communication"),
        float(level) if is_number else np.inf,
        level.casefold(),
    )


def _name_contrasts(levels: list[str]) -> list[str]:
    """Names that a formula can hold, whatever the levels are called."""
    words = [re.sub(r"[^A-Za-z0-9]+", "_", level).strip("_")[:30] for level in levels]
    if len({word.casefold() for word in words}) < len(words) or not all(
        w[:1].isalpha() for w in words
    ):
        words = [f"level{number}" for number in range(1, len(levels) + 1)]
    return [f"{word}_vs_{words[0]}" for word in words[1:]]


def fit_trends(design: Design) -> list[Trend]:
    return [fit_trend(design, measure) for measure in design.measures]


def fit_trend(design: Design, measure: str) -> Trend:
    response = RESPONSES[measure]
    rows = design.compared.dropna(subset=response)
    has_all = not design.levels or rows["level"].nunique() == len(design.levels)
    contrasts = design.contrasts if has_all else {}
    times = [name for name in rows.filter(["practice", "partner"]) if rows[name].nunique() > 1]
    times += ["bend"] * ("bend" in rows and rows["practice"].nunique() > 2)
    fixed = [*times, *contrasts.values()]
    fixed += [f"practice:{name}" for name in contrasts.values() if "practice" in times]
    try:
        if not has_all and rows["level"].nunique() > 1:
            raise InputError("it is missing in some conditions")
        if not fixed:
            raise InputError("there is one repetition and one condition")
        model = fit_by_game(rows, response, fixed, list(_list_intercepts(rows, measure)))
    except InputError as error:
        return Trend(measure, reason=as_clause(str(error)))
    n_units = min(model.groups["game"], model.groups.get("pair", len(rows)))
    df = n_units - 1 - len(contrasts) * (not design.is_within)

    def compare(prefix: str) -> dict[str, dict[str, float]]:
        tests = {level: judge_effect(model, prefix + name, df) for level, name in contrasts.items()}
        return _adjust({level: test for level, test in tests.items() if test})

    return Trend(
        measure, model, "", judge_effect(model, "practice", df), compare(""), compare("practice:")
    )


def _list_intercepts(rows: pd.DataFrame, measure: str) -> Iterator[str]:
    """What else ties trials together, where it has enough levels and trials to be estimated."""
    player = "sender" if measure in SIZES else "receiver"
    n_pairs = rows["pair"].nunique()
    if n_pairs >= _MIN_LEVELS and len(rows[["game", "pair"]].drop_duplicates()) > n_pairs:
        yield "pair"
    if rows["target"].nunique() >= _MIN_LEVELS and rows["target"].duplicated().mean() > 0.3:
        yield "target"
    for who in dict.fromkeys([player, "sender"]):
        if (
            who in rows
            and (rows[who] != "").all()
            and rows.groupby("game")[who].nunique().median() > 1
        ):
            yield f"game:{who}"
            break
    if "message" in rows and rows["message"].duplicated().mean() > 0.3:
        yield "message"


def fit_by_game(
    rows: pd.DataFrame, response: str, fixed: list[str], intercepts: list[str]
) -> MixedFit:
    """A model with a slope by game for each of `fixed` that varies within games.

    `intercepts` are given up, the last first, if the data cannot support them. A game's slopes
    never are. Where viewers share a `pair`'s messages, the pair has slopes too.
    """
    if (n_games := rows["game"].nunique()) < MIN_UNITS:
        raise InputError(f"it needs at least {MIN_UNITS} games, not {n_games}")
    if rows[response].nunique() < 2:
        is_right = "right" if rows[response].iloc[0] else "wrong"
        raise InputError(
            f"every answer is {is_right}" if response == "correct" else "it never varies"
        )
    factors = list({name for term in fixed for name in term.split(":")})
    labels = {name for term in ("game", *intercepts) for name in term.split(":")}
    typed = rows[[response, *factors, *labels]].astype(dict.fromkeys(labels, "category"))

    def vary_by(unit: str) -> str:
        if unit not in ("game", "pair"):
            return f"(1 | {unit})"
        counts = typed.groupby(unit, observed=True)[factors].nunique()
        slopes = [term for term in fixed if (counts[term.split(":")] > 1).all(axis=1).any()]
        # With no more trials than effects, the slopes are the residuals.
        slopes = slopes if len(rows) > len(counts) * (1 + len(slopes)) else []
        return f"({' + '.join(['1', *slopes])} {'||' if len(slopes) > 1 else '|'} {unit})"

    while True:
        terms = [*fixed, *map(vary_by, ["game", *intercepts])]
        try:
            family = "binomial" if response == "correct" else "gaussian"
            return fit(typed, f"{response} ~ {' + '.join(terms)}", family=family)
        except InputError:
            if not intercepts:
                raise
            intercepts = intercepts[:-1]


def judge_effect(model: MixedFit, term: str, df: int) -> dict[str, float] | None:
    """A coefficient with its 95% interval, on at most the `df` that the games give.

    A logistic model's z, and a singular fit's t, would otherwise count trials as independent.
    """
    if term not in set(model.fixed["term"]):
        return None
    effect = model.effect(term)
    effect["df"] = min(effect.get("df", df), max(df, 1))
    margin = effect["se"] * stdtrit(effect["df"], 0.975)
    p = 2 * stdtr(effect["df"], -abs(effect["b"] / effect["se"]))
    interval = {"low": float(effect["b"] - margin), "high": float(effect["b"] + margin)}
    return effect | {"p": float(p), **interval, "n": model.n, "singular": model.singular}


def _adjust(tests: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    """Add Holm's p, for several comparisons with one baseline."""
    adjusted = holm(np.array([test["p"] for test in tests.values()])).tolist()
    return {level: tests[level] | {"p_holm": p} for level, p in zip(tests, adjusted, strict=True)}
