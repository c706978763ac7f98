"""The report on inferred lexicons."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from experiments.reporting import (
    Block,
    Findings,
    Methods,
    Note,
    Plot,
    Section,
    Tabulation,
    Text,
    format_p,
    model_tables,
    new_figure,
    plural,
)
from experiments.reporting.charts import draw_lexicons, draw_means, spread_out

from .accuracy import AccuracyModel

_CONDITIONS_SHOWN = 6
_CURVES = {"accuracy": "Accuracy", "entropy": "Entropy of the words in use (bits)"}
_HEADINGS = {"auc": "model's AUC", "counting_auc": "counting's AUC"}
_AGREEMENT = {
    "players": "players",
    "answered": "players who took both directions",
    "complete": "complete post-tests",
    "median_mismatches": "median mismatches",
    "mean_mismatches": "mean mismatches",
    "median_alignment": "median alignment",
    "alignment_accuracy_r": "correlation of alignment with accuracy",
}


def write_sections(
    *,
    games: pd.DataFrame,
    conditions: pd.DataFrame,
    epochs: pd.DataFrame,
    game_epochs: pd.DataFrame,
    agreement: dict[str, Any] | None,
    accuracy: AccuracyModel,
    plot_game: Callable[[str, str], Plot],
    settings: Mapping[str, Any],
    assumed_words: bool,
    simulated: bool,
) -> list[Section]:
    """The tables are those of `InferredLexicons`."""
    kept = games[games["left_out"] == ""]
    words = settings["words"] if assumed_words else None
    findings = list(_state_findings(accuracy, epochs))
    opening: list[Block] = [Findings(findings)] * bool(findings)
    sections = [Section("Games", [*opening, *_describe_games(games, conditions, words)])]
    if len(kept):
        curves = Plot(
            "epochs",
            lambda: draw_means(game_epochs, "epoch", _CURVES),
            "Means over games, ± 1 standard error. A word for one object has an entropy near 0"
            " bits, and a word for two near 1.",
        )
        table = Tabulation(epochs.rename(columns=_HEADINGS))
        sections.append(Section("Over epochs", [curves, table]))
    if agreement is not None:
        sections.append(Section("Post-test", _describe_post_test(agreement, epochs, kept)))

    candidates = (kept if len(kept) else games).sort_values("accuracy", kind="stable")
    typical = [rows.index[len(rows) // 2] for _, rows in candidates.groupby("condition")]
    examples: list[Block] = [
        Text(
            "The game of median accuracy in each condition. Applicability is the probability that"
            " a word applies to an object; with no evidence it stays just under one half."
        ),
        *(
            plot_game(game, f"lexicons_{number}")
            for number, game in enumerate(typical[:_CONDITIONS_SHOWN], 1)
        ),
    ]
    reasons = games["left_out"].drop(kept.index).value_counts().items()
    methods = (
        f"We fitted the model of Hawkins (2019, chapter 5) to {'simulated ' * simulated}word games."
        f" We split each game into {plural(settings['epochs'], 'epoch')}, and gave each player an"
        " independent lexicon in each, whose log fits had normal priors (SD"
        f" {settings['prior_sd']:g}). Words were scored under a pragmatic speaker and choices"
        " under a pragmatic listener (α = 1, no cost). We fitted mean-field normal posteriors with"
        f" Adam ({settings['steps']:,} steps at rate {settings['rate']:g}, the last half averaged)."
        f" Summaries cover {len(kept):,} of {plural(len(games), 'game')}."
        + "".join(f" We left out {plural(count, 'game')} ({why})." for why, count in reasons)
    )
    if accuracy.by_trial:
        methods += (
            f" Accuracy had a logistic mixed model, {accuracy.by_trial.formula}, over"
            f" {plural(accuracy.by_trial.groups['game'], 'game')}, inaccurate ones included."
            + " Condition was added to it in a likelihood-ratio test." * bool(accuracy.by_condition)
            + " To allow for the number of games, p was taken from the t and F distributions."
        )
    return [
        *sections,
        Section("Lexicons", examples),
        Section("The model of accuracy", _show_accuracy(accuracy)),
        Section("Methods", [Methods(methods)]),
    ]


def _state_findings(accuracy: AccuracyModel, epochs: pd.DataFrame) -> Iterator[str]:
    results = accuracy.results()
    if trial := results["trial"]:
        b, z, p = trial["b"], trial["z"], trial["p"]
        verdict = "did not clearly change" if p >= 0.05 else "rose" if b > 0 else "fell"
        odds, low, high = np.exp(10 * np.array([b, trial["low"], trial["high"]]))
        yield (
            f"Accuracy {verdict} over trials (odds ratio {odds:.2f} per ten trials, 95% CI"
            f" [{low:.2f}, {high:.2f}], z = {z:.2f}, {format_p(p)})."
        )
    if test := results["condition"]:
        yield (
            f"It {'differed' if test['p'] < 0.05 else 'did not clearly differ'} between conditions,"
            f" χ²({test['df']}) = {test['chi2']:.2f}, {format_p(test['p'])}."
        )
    if "auc" in epochs and not np.isnan((last := epochs.iloc[-1])["auc"]):
        yield (
            f"In the last epoch the model predicts the post-test with an AUC of {last['auc']:.3f},"
            f" and counting with {last['counting_auc']:.3f}."
        )


def _show_accuracy(accuracy: AccuracyModel) -> list[Block]:
    fits = {"By trial": accuracy.by_trial, "With condition": accuracy.by_condition}
    blocks = [
        block
        for title, fit in fits.items()
        if fit
        for block in model_tables(title, fit, "They are in accuracy.csv.")
    ]
    missing = "Conditions were not compared." if accuracy.by_trial else "No model was fitted."
    return [*blocks, Note(f"{missing} {accuracy.reason}")] if accuracy.reason else blocks


def plot_lexicons(
    name: str,
    caption: str,
    applicability: np.ndarray,
    reported: np.ndarray | None,
    *,
    players: Sequence[object],
    words: Sequence[str],
    objects: Sequence[str],
) -> Plot:
    """One game's (n_words, player, n_epochs, n_objects) lexicons, beside any `reported` ones."""
    shown = spread_out(applicability.shape[2])
    maps, titles = applicability[:, :, shown], [f"Epoch {n + 1}" for n in shown]
    if reported is not None:
        maps, titles = np.concatenate([maps, reported[:, :, None]], axis=2), [*titles, "Post-test"]

    def draw() -> Figure:
        return draw_lexicons(
            maps.transpose(1, 2, 0, 3),
            rows=[f"Player {player}" for player in players],
            columns=titles,
            signals=words,
            objects=objects,
            scale="Applicability",
        )

    return Plot(name, draw, caption)


def _describe_games(
    games: pd.DataFrame, conditions: pd.DataFrame, assumed_words: int | None
) -> list[Block]:
    n_kept = int((games["left_out"] == "").sum())
    blocks: list[Block] = [
        Text(
            f"{plural(len(games), 'game')} and {plural(games['trials'].sum(), 'trial')} were"
            f" fitted. The summaries cover {plural(n_kept, 'game')}."
        ),
        Tabulation(conditions),
    ]
    if not n_kept:
        blocks.append(Note("Every game is left out. Lower `min_accuracy=` to summarise them."))
    if assumed_words:
        blocks.append(
            Note(
                "No vocabulary was given, so each game is taken to have had"
                f" {assumed_words} words. Unused words affect the fit."
            )
        )
    if n_kept < len(games):
        columns = ["condition", "trials", "last_quarter_accuracy", "left_out"]
        left_out = games.loc[games["left_out"] != "", columns].reset_index()
        blocks.append(Tabulation(left_out, "Fitted, but left out of the summaries."))
    return blocks


def _describe_post_test(
    measures: dict[str, Any], epochs: pd.DataFrame, kept: pd.DataFrame
) -> list[Block]:
    agreement = pd.Series(measures, dtype=object, name="value").rename(_AGREEMENT)
    blocks: list[Block] = [
        Tabulation(
            agreement.rename_axis("measure").reset_index(),
            "All games. Mismatches are between the two directions of a complete post-test, and"
            " alignment is the number of cells on which partners agree.",
        )
    ]
    if not np.isnan(epochs["auc"].iloc[-1]):
        caption = "Kept games. Specific words cover one object, and abstract words two."
        plot = Plot("post_test", lambda: _draw_post_test(epochs, kept), caption)
        blocks = [plot, *blocks]
    return blocks


def _draw_post_test(epochs: pd.DataFrame, kept: pd.DataFrame) -> Figure:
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
