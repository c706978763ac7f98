"""What carries over from one partner to the next (Hawkins 2019, chapter 2)."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from conventions import check_count, meet_partners
from experiments.reporting import GREY, Block, Methods, Plot, Section, Tabulation, Text
from plumbing import progress

from .figures import draw_curves, draw_lexicons, spread_out
from .result import Findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def partners(
    *,
    rounds: int = 10,
    trials_per_partner: int = 3,
    community_sd: float = 1.0,
    partner_sd: float = 1.0,
) -> Findings:
    check_count("rounds", rounds, 1, 1000)

    def meet(*deviations: float) -> np.ndarray:
        with progress(None, "Meeting partners", total=rounds, unit="rounds") as bar:
            return meet_partners(
                *deviations,
                trials=rounds,
                trials_per_partner=trials_per_partner,
                progress=bar.update,
            ).numpy()

    expected = {"partial_pooling": meet(community_sd, partner_sd)}
    total_sd = math.hypot(community_sd, partner_sd)
    expected |= {"complete_pooling": meet(total_sd, 0), "no_pooling": meet(0, total_sd)}
    numbers = np.arange(rounds)
    table = pd.DataFrame({"round": numbers + 1, "partner": numbers // trials_per_partner + 1})
    table = table.assign(**{name: meanings[:, 0, 0] for name, meanings in expected.items()})
    labels = {name: name.replace("_", " ") for name in expected}
    shown = spread_out(rounds)

    def draw_expectation() -> "Figure":
        figure = draw_curves(table, {"Expected chance that w1 is taken for o1": labels})
        for swap in range(trials_per_partner, rounds, trials_per_partner):
            figure.axes[0].axvline(swap + 0.5, color=GREY, lw=0.6, ls=":")
        return figure

    def draw_meanings() -> "Figure":
        return draw_lexicons(
            np.stack(list(expected.values()))[:, shown],
            rows=[label.replace(" ", "\n") for label in labels.values()],
            columns=[f"Round {n + 1}\npartner {table['partner'][n]}" for n in shown],
            signals=["w1", "w2"],
            objects=["o1", "o2"],
            scale="Expected literal meaning",
        )

    methods = (
        f"A learner met a new partner every {trials_per_partner} trials, and on every trial saw"
        " w1 taken for o1. The community's log fits were normal around 0 (SD"
        f" {community_sd:g}), and each partner's around the community's (SD {partner_sd:g})."
        f" Complete pooling gave everyone one lexicon, and no pooling each their own (SD"
        f" {total_sd:.3g} in both). Posteriors were integrated on a grid."
    )
    blocks: list[Block] = [
        Text(
            "Under complete pooling a new partner changes nothing, and under no pooling all is"
            " forgotten. Partial pooling lies between: it keeps what seems to be the community's."
        ),
        Plot("expectation", draw_expectation, "Before each round. Dotted lines are new partners."),
        Tabulation(table),
    ]
    sections = [
        Section("Across partners", blocks),
        Section("Lexicons", [Plot("lexicons", draw_meanings, "Beliefs about the next partner.")]),
        Section("Methods", [Methods(methods)]),
    ]
    by_round = table["partial_pooling"].tolist()
    results = {name: table[name].tolist() for name in ("complete_pooling", "no_pooling")}
    measure = "expected L0(o1 | w1) under partial pooling"
    return Findings("Partners", by_round, measure, table, sections, results=results)
