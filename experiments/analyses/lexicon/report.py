"""The report on inferred lexicons."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from experiments.reporting import (
    Block,
    Methods,
    Note,
    Plot,
    Section,
    Tabulation,
    Text,
    new_figure,
    plural,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .result import InferredLexicons

_CONDITIONS_SHOWN = 6
_AGREEMENT = {
    "players": "players",
    "answered": "players who took both directions",
    "complete": "complete post-tests",
    "median_mismatches": "median mismatches",
    "mean_mismatches": "mean mismatches",
    "median_alignment": "median alignment",
    "alignment_accuracy_r": "correlation of alignment with accuracy",
}


def write_sections(result: "InferredLexicons") -> list[Section]:
    games = result.games
    kept = games[games["left_out"] == ""]
    sections = [Section("Games", _describe_games(result, len(kept)))]
    if len(kept):
        curves = Plot(
            "epochs",
            lambda: _draw_epochs(result.game_epochs),
            "Means over games, ± 1 standard error. A word for one object has an entropy near 0"
            " bits, and a word for two near 1.",
        )
        sections.append(Section("Over epochs", [curves, Tabulation(result.epochs)]))
    if result.post_test is not None:
        sections.append(Section("Post-test", _describe_post_test(result, kept)))

    candidates = (kept if len(kept) else games).sort_values("accuracy", kind="stable")
    typical = [rows.index[len(rows) // 2] for _, rows in candidates.groupby("condition")]
    examples: list[Block] = [
        Text(
            "The game of median accuracy in each condition. Applicability is the probability that"
            " a word applies to an object; with no evidence it stays just under one half."
        ),
        *(
            result.plot_game(game, f"lexicons_{number}")
            for number, game in enumerate(typical[:_CONDITIONS_SHOWN], 1)
        ),
    ]
    settings = result.provenance.settings
    methods = (
        f"We split each game into {plural(settings['epochs'], 'epoch')}, and gave each player an"
        " independent lexicon in each, whose log fits had normal priors (SD"
        f" {settings['prior_sd']:g}). Words were scored under a pragmatic speaker and choices"
        " under a pragmatic listener (α = 1, no cost). We fitted mean-field normal posteriors with"
        f" Adam ({settings['steps']:,} steps at rate {settings['rate']:g}, the last half averaged)."
        f" Summaries cover {len(kept):,} of {plural(len(games), 'game')}."
    )
    return [*sections, Section("Lexicons", examples), Section("Methods", [Methods(methods)])]


def _describe_games(result: "InferredLexicons", n_kept: int) -> list[Block]:
    games = result.games
    blocks: list[Block] = [
        Text(
            f"{plural(len(games), 'game')} and {plural(len(result.play.trials), 'trial')} were"
            f" fitted. The summaries cover {plural(n_kept, 'game')}."
        ),
        Tabulation(result.conditions),
    ]
    if not n_kept:
        blocks.append(Note("Every game is left out. Lower --min-accuracy to summarise them."))
    if result.play.n_assumed:
        blocks.append(
            Note(
                "No vocabulary was given, so each game is taken to have had"
                f" {result.provenance.settings['words']} words. Unused words affect the fit."
            )
        )
    if n_kept < len(games):
        columns = ["condition", "trials", "last_quarter_accuracy", "left_out"]
        left_out = games.loc[games["left_out"] != "", columns].reset_index()
        blocks.append(Tabulation(left_out, "Fitted, but left out of the summaries."))
    return blocks


def _describe_post_test(result: "InferredLexicons", kept: pd.DataFrame) -> list[Block]:
    agreement = pd.Series(result.agreement, dtype=object, name="value").rename(_AGREEMENT)
    blocks: list[Block] = [
        Tabulation(
            agreement.rename_axis("measure").reset_index(),
            "All games. Mismatches are between the two directions of a complete post-test, and"
            " alignment is the number of cells on which partners agree.",
        )
    ]
    last = result.epochs.iloc[-1]
    if not np.isnan(last["auc"]):
        finding = (
            f"In the last epoch the model predicts the post-test with an AUC of {last['auc']:.3f},"
            f" and counting with {last['counting_auc']:.3f}."
        )
        caption = "Kept games. Specific words cover one object, and abstract words two."
        plot = Plot("post_test", lambda: _draw_post_test(result.epochs, kept), caption)
        blocks = [Text(finding), plot, *blocks]
    return blocks


def _draw_epochs(game_epochs: pd.DataFrame) -> "Figure":
    figure, axes = new_figure(1, 2, size=(9.2, 3.2))
    titles = {"accuracy": "Accuracy", "entropy": "Entropy of the words in use (bits)"}
    for panel, (measure, title) in zip(axes, titles.items(), strict=True):
        handles, names = [], []
        for condition, rows in game_epochs.groupby("condition"):
            curve = rows.groupby("epoch")[measure].agg(["mean", "sem"])
            handles.append(panel.errorbar(curve.index, curve["mean"], curve["sem"], fmt="o-", ms=4))
            names.append(condition)
        panel.set(title=title, xlabel="Epoch", ylim=(0, 1.03 if measure == "accuracy" else None))
        panel.locator_params(axis="x", integer=True)
    axes[0].legend(handles, names)
    return figure


def _draw_post_test(epochs: pd.DataFrame, kept: pd.DataFrame) -> "Figure":
    figure, (left, right) = new_figure(1, 2, size=(9.2, 3.2))
    left.plot(epochs["epoch"], epochs["auc"], "o-", ms=4, label="model")
    left.plot(epochs["epoch"], epochs["counting_auc"], "s--", ms=4, label="counting")
    left.set(title="AUC against the post-test", xlabel="Epoch")
    left.set_ylim(min(0.5, epochs[["auc", "counting_auc"]].min().min()), 1.02)
    left.locator_params(axis="x", integer=True)
    left.legend()

    sizes = kept.groupby("condition")[["specific", "abstract", "size"]].mean().fillna(0)
    sizes["broader"] = sizes.pop("size") - sizes["specific"] - sizes["abstract"]
    bottom = np.zeros(len(sizes))
    for kind, heights in sizes.items():
        right.bar(sizes.index, heights, 0.6, bottom=bottom, label=kind)
        bottom = bottom + heights
    right.set(title="Words in a player's lexicon", ylim=(0, 1.25 * max(bottom.max(), 1)))
    right.legend(ncols=3, loc="upper left")
    return figure
