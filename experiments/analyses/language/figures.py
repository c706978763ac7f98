"""The figures of the language report."""

from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib import colormaps
lazy from matplotlib.figure import Figure
lazy from sklearn.manifold import TSNE

from experiments.reporting import COLOURS, GREY, add_legend, new_figure

from .corpus import Corpus
from .structure import CLOSED_CLASSES, OPEN_CLASSES

TAGS = {
    "ADJ": "adjectives",
    "ADP": "prepositions",
    "ADV": "adverbs",
    "AUX": "auxiliaries",
    "CCONJ": "conjunctions",
    "DET": "determiners",
    "INTJ": "interjections",
    "NOUN": "nouns",
    "NUM": "numerals",
    "PART": "particles",
    "PRON": "pronouns",
    "PROPN": "names",
    "SCONJ": "subordinators",
    "SYM": "symbols",
    "VERB": "verbs",
    "X": "other words",
}
MOST_ARROWS = 100
FEWEST_ARROWS = 8

_LEAST_SHARE = 0.01
_MOST_NAMED_TARGETS = 24
_LABELLED_ARROWS = 10


def common_tags(table: pd.DataFrame) -> pd.DataFrame:
    """The tags that are frequent enough at first for their reduction to mean something."""
    return table[table["first"] >= _LEAST_SHARE * table["first"].sum()]


def draw_length(table: pd.DataFrame) -> Figure:
    figure, axes = new_figure()
    stages = table.groupby("stage") if "stage" in table else [(None, table)]
    for number, (stage, curve) in enumerate(stages):
        _band(axes, curve, number, None if stage is None else f"Stage {stage}")
    if "stage" in table and table["stage"].nunique() <= len(COLOURS):
        add_legend(axes)
    axes.set(ylabel="Words in a description", ylim=(0, None))
    return figure


def draw_replies(table: pd.DataFrame) -> Figure:
    figure, axes = new_figure()
    _band(axes, table, 0, "Trials")
    axes.plot(table["repetition"], table["games"], "s--", ms=4, color=COLOURS[1], label="Games")
    axes.set(ylabel="Share in which a receiver wrote", ylim=(0, 1.02))
    add_legend(axes)
    return figure


def draw_feedback(table: pd.DataFrame) -> Figure:
    figure, axes = new_figure()
    axes.axhline(1, color=GREY, linewidth=0.8)
    for number, (after, curve) in enumerate(table.groupby("after")):
        _band(axes, curve, number, "After an error" if after == "error" else "After a right answer")
    top = min(axes.get_ylim()[1], 2 * max(1, table["mean"].max()))
    axes.set(ylabel="Length, as a multiple of the previous", ylim=(0, top))
    add_legend(axes)
    return figure


def draw_parts_of_speech(table: pd.DataFrame) -> Figure:
    figure, (left, right) = new_figure(1, 2, size=(9.4, 3.8))
    shares = table.set_index("tag").filter(like="share_")
    repetitions = [int(name.removeprefix("share_")) for name in shares.columns]
    shown = shares.mean(axis=1).nlargest(len(COLOURS) - 1).index
    left.stackplot(
        repetitions,
        [*shares.loc[shown].to_numpy(), shares.drop(shown).sum()],
        labels=[*(TAGS.get(tag, tag) for tag in shown), "the rest"],
        colors=[*COLOURS[: len(shown)], "#D0D0D0"],
    )
    left.set(xlabel="Repetition", ylabel="Share of words", ylim=(0, 1), xmargin=0)
    left.locator_params(axis="x", integer=True)
    add_legend(left, reverse=True, loc="center left", bbox_to_anchor=(1, 0.5))
    rows = common_tags(table)[::-1].reset_index(drop=True)
    kind = rows["tag"].map(dict.fromkeys(CLOSED_CLASSES, 0) | dict.fromkeys(OPEN_CLASSES, 1))
    kinds = [("Closed class", COLOURS[-1]), ("Open class", COLOURS[1]), ("Neither", GREY)]
    for number, some in rows.groupby(kind.fillna(2).astype(int)):
        label, colour = kinds[int(str(number))]
        bounded = some[np.isfinite(some["low"])]
        right.hlines(bounded.index, bounded["low"], bounded["high"], color=colour)
        right.plot(some["reduction"], some.index, "o", color=colour, label=label)
    right.set_yticks(rows.index, [TAGS.get(tag, tag) for tag in rows["tag"]])
    right.set_xlabel("Reduction from first to last")
    add_legend(right)
    return figure


def draw_dropped_words(table: pd.DataFrame) -> Figure:
    figure, axes = new_figure()
    games = table.groupby("pair")[["expected", "mean_path"]].mean()
    axes.plot(games["expected"], games["mean_path"], "o", ms=4, alpha=0.7)
    axes.axline((games["expected"].mean(),) * 2, slope=1, color=GREY, linewidth=0.8)
    axes.set(xlabel="Path between random words", ylabel="Path between dropped words")
    return figure


def draw_distinctiveness(table: pd.DataFrame) -> Figure:
    figure, axes = new_figure()
    axes.bar(table["targets"], table["mean"], width=0.6)
    axes.vlines(table["targets"], table["low"], table["high"], color=COLOURS[-1])
    axes.set(xlabel="Targets that the word was first used for", ylabel="Share that survive")
    return figure


def draw_entropy(table: pd.DataFrame) -> Figure:
    figure, axes = _by_target(table := table.sort_values("entropy"))
    places = np.arange(len(table))
    axes.vlines(places, table["null_low"], table["null_high"], GREY, lw=5, label="Shuffled games")
    axes.plot(places, table["entropy"], "o", ms=4, label="Observed")
    axes.set_ylabel("Entropy of a game's words (nats)")
    add_legend(axes, figure, loc="outside upper right", ncols=2)
    return figure


def draw_separation(table: pd.DataFrame) -> Figure:
    figure, axes = _by_target(table := table.sort_values("across"))
    axes.plot(table["within"].to_numpy(), "o", ms=4, label="Within games")
    axes.plot(table["across"].to_numpy(), "s", ms=4, label="Across games")
    axes.set_ylabel("Mean cosine between descriptions")
    add_legend(axes, figure, loc="outside upper right", ncols=2)
    return figure


def choose_arrows(corpus: Corpus) -> pd.DataFrame:
    """For the target that most games have, the positions of each one's `first` and `last`."""
    assert corpus.vectors is not None
    rows = corpus.trials[~np.isnan(corpus.vectors[:, 0])].reset_index(names="place")
    rows = rows.sort_values(list(rows.filter(["stage", "repetition"])), kind="stable")
    ends = rows.groupby(["target", "pair"])["place"].agg(["first", "last"]).query("first != last")
    return ends.loc[[ends.groupby("target").size().idxmax()]].head(MOST_ARROWS)


def draw_trajectories(corpus: Corpus, arrows: pd.DataFrame) -> Figure:
    assert corpus.vectors is not None
    vectors = corpus.vectors[np.r_[arrows["first"], arrows["last"]]]
    left, sizes, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    tsne = TSNE(perplexity=min(30, len(arrows) / 2), max_iter=500, method="exact", random_state=0)
    points = tsne.fit_transform((left * sizes)[:, :50])
    starts, ends = np.split(points - points.mean(axis=0), 2)
    angles = np.arctan2(ends[:, 1], ends[:, 0]) / (2 * np.pi) + 0.5
    figure, axes = new_figure(size=(6.2, 5.2))
    style = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.003, "headwidth": 5}
    axes.quiver(*starts.T, *(ends - starts).T, color=0.85 * colormaps["hsv"](angles), **style)
    axes.plot(*starts.T, "o", ms=2.5, color=GREY)
    axes.update_datalim(ends)
    texts = corpus.trials["text"].to_numpy()[arrows["last"]]
    named = pd.DataFrame({"sector": (angles * _LABELLED_ARROWS).round(), "far": np.hypot(*ends.T)})
    # The figure's font has few scripts, and a long description would cover the arrows.
    named = named[[text.isascii() and len(text) <= 20 for text in texts]]
    for place in named.groupby(named["sector"] % _LABELLED_ARROWS)["far"].idxmax():
        rise = 5 if ends[place, 1] > 0 else -11
        axes.annotate(texts[place], ends[place], (0, rise), textcoords="offset points", ha="center")
    axes.margins(0.1)
    axes.set_axis_off()
    return figure


def _band(axes: Any, curve: pd.DataFrame, number: int, label: str | None) -> None:
    colour, x = COLOURS[number % len(COLOURS)], curve["repetition"]
    axes.fill_between(x, curve["low"], curve["high"], color=colour, alpha=0.2, linewidth=0)
    axes.plot(x, curve["mean"], "o-", ms=4, color=colour, label=label)
    axes.set_xlabel("Repetition")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)


def _by_target(table: pd.DataFrame) -> tuple[Figure, Any]:
    figure, axes = new_figure()
    names = table["target"].str[:20] if len(table) <= _MOST_NAMED_TARGETS else []
    axes.set_xticks(range(len(names)), names, rotation=90 * (sum(map(len, names)) > 40))
    axes.set_xlabel("Target")
    return figure, axes
