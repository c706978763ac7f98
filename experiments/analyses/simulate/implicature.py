"""Implicature and word learning under lexical uncertainty (Smith, Goodman and Frank 2013)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from conventions import Agents, Game, check_count, dirichlet_prior
from experiments.reporting import Methods, Plot, Section, Tabulation, Text, new_figure

from .figures import draw_curves, draw_lexicon
from .result import Findings
from .runs import sample_size_blocks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FLAT = [[1, 1], [1, 1]]
_OVERVIEW = (
    "Specificity: would a speaker who meant the face with both have said “glasses”? Horn: does the"
    " costly word point to the rare object? Novel word: is “dax” taken for the unfamiliar object,"
    " before and after it is overheard? Some: what is learned from five uses each of “some” and"
    " “all”? L is the listener, S the speaker, and fit the expected literal meaning."
)
_VIEWS = {"lexicon": "Expected fit", "listener": "L(object | word)", "speaker": "S(word | object)"}


@dataclass(frozen=True)
class _Mind:
    """A learner in one situation. Each view is (n_signals, n_objects)."""

    game: Game
    views: dict[str, np.ndarray]
    effective_sample_size: float


def horn_game(alpha: float) -> Game:
    return Game(
        ["common", "rare"],
        ["cheap", "costly"],
        costs=[0.5, 1],
        object_prior=[0.8, 0.2],
        alpha=alpha,
        cost_weight=alpha,
    )


def implicature(
    *, rounds: int = 11, alpha: float = 3.0, particles: int | None = None, rng: np.random.Generator
) -> Findings:
    check_count("rounds", rounds, 1, 1000)

    def agents(game: Game, concentrations: list[list[int]]) -> Agents:
        return Agents(game, dirichlet_prior(concentrations, particles=particles, rng=rng))

    faces = Game(["glasses only", "both"], ["glasses", "hat"], alpha=alpha)
    novel = agents(Game(["familiar", "novel"], ["dog", "dax"], alpha=alpha), [[5, 1], [1, 1]])
    scalar = agents(Game(["partial", "full"], ["some", "all"], alpha=alpha), _FLAT)
    minds = {
        "specificity": _observe(agents(faces, [[10, 10], [1, 10]])),
        "horn": _observe(agents(horn_game(alpha), _FLAT)),
        "novel_word": _observe(novel),
        "novel_word_after_one": _observe(novel, overheard=[0, 1]),
        "novel_word_after_ten": _observe(novel, overheard=[10, 10]),
        "some": _observe(scalar, uses=5 * np.eye(2)),
    }
    cells = _tabulate(minds)
    summary = pd.DataFrame([_pick(cells, *finding) for finding in _HEADLINES])
    table = pd.DataFrame([_learn(scalar, novel, seen) for seen in range(rounds)])
    if particles is None:
        cells, summary, table = (
            frame.drop(columns="effective_sample_size") for frame in (cells, summary, table)
        )

    integration = "on a 200 × 200 grid" if particles is None else f"with {particles:,} particles"
    methods = (
        "Each word's meaning had a Dirichlet prior over two objects. Agents assumed that one"
        " conventional lexicon exists and that everyone else knows it"
        f" (α = κ = {alpha:g}). Posteriors were integrated {integration}."
    )
    panels = {
        "Learning “some”": {
            "some_fit": "fit of “some” to the partial set",
            "some_listener": "L(partial | “some”)",
            "some_counting": "counting, on a flat prior",
        },
        "A novel word, overheard": {
            "dax_fit": "fit of “dax” to the novel object",
            "dax_listener": "L(novel | “dax”)",
        },
    }
    curves = Plot(
        "learning",
        lambda: draw_curves(table, panels),
        "Before each round. A round gives one use of each word: with its object on the left, and"
        " without it on the right.",
    )
    heat_maps = Plot(
        "lexicons",
        lambda: _draw_minds(minds),
        "What words are believed to mean (top), and how they are taken and used.",
    )
    sections = [
        Section(
            "Phenomena",
            [Text(_OVERVIEW), Tabulation(summary), *sample_size_blocks(pd.concat([cells, table]))],
        ),
        Section("Learning", [curves, Tabulation(table)]),
        Section("Lexicons", [heat_maps]),
        Section("Methods", [Methods(methods)]),
    ]
    return Findings(
        "Implicature",
        table["some_fit"].tolist(),
        "expected fit of some to the partial set",
        table,
        sections,
        particles is None,
        summary,
        results={"phenomena": summary.to_dict("records")},
        tables={"phenomena": cells},
    )


_HEADLINES = [
    ("specificity", "listener", "glasses", "glasses only"),
    ("specificity", "listener", "hat", "both"),
    *(("horn", "listener", word, "common") for word in ("cheap", "costly")),
    *(("horn", "speaker", "cheap", referent) for referent in ("common", "rare")),
    *(
        (f"novel_word{stage}", view, "dax", "novel")
        for stage in ("", "_after_one", "_after_ten")
        for view in ("listener", "lexicon")
    ),
    *(("some", view, "some", "partial") for view in ("lexicon", "listener")),
]


def _observe(agents: Agents, **seen: Any) -> _Mind:
    belief = agents.listener_belief(**seen)
    views = {
        "lexicon": agents.mean_lexicon(belief).numpy(),
        "listener": agents.listen(belief).exp().numpy(),
        "speaker": agents.speak(belief).exp().numpy(),
    }
    return _Mind(agents.game, views, float(belief.effective_sample_size))


def _learn(scalar: Agents, novel: Agents, seen: int) -> dict[str, float]:
    some, dax = _observe(scalar, uses=seen * np.eye(2)), _observe(novel, overheard=[seen, seen])
    return {
        "round": seen + 1,
        "some_fit": some.views["lexicon"][0, 0],
        "some_listener": some.views["listener"][0, 0],
        "some_counting": (seen + 1) / (seen + 2),
        "dax_fit": dax.views["lexicon"][1, 1],
        "dax_listener": dax.views["listener"][1, 1],
        "effective_sample_size": min(some.effective_sample_size, dax.effective_sample_size),
    }


def _tabulate(minds: dict[str, _Mind]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "phenomenon": name,
            "word": mind.game.signals[word],
            "object": mind.game.objects[referent],
            **{view: values[word, referent] for view, values in mind.views.items()},
            "effective_sample_size": mind.effective_sample_size,
        }
        for name, mind in minds.items()
        for word, referent in np.ndindex(mind.game.shape)
    )


def _pick(cells: pd.DataFrame, name: str, view: str, word: str, referent: str) -> dict[str, Any]:
    row = cells.set_index(["phenomenon", "word", "object"]).T[name, word, referent]
    quantity = {
        "lexicon": f"fit({word}, {referent})",
        "listener": f"L({referent} | {word})",
        "speaker": f"S({word} | {referent})",
    }[view]
    return {
        "phenomenon": name,
        "quantity": quantity,
        "value": row[view],
        "effective_sample_size": row["effective_sample_size"],
    }


def _draw_minds(minds: dict[str, _Mind]) -> "Figure":
    figure, axes = new_figure(len(_VIEWS), len(minds), size=(10.4, 4.4))
    for panels, (name, mind) in zip(axes.T, minds.items(), strict=True):
        objects = [label.replace(" ", "\n") for label in mind.game.objects]
        for panel, view in zip(panels, _VIEWS, strict=True):
            draw_lexicon(panel, mind.views[view], mind.game.signals, objects)
            panel.tick_params(axis="x", labelrotation=0)
        title = name.replace("_after", ",\nafter").replace("_", " ")
        panels[0].set_title(title.capitalize(), loc="center", fontsize=9)
    for panel, label in zip(axes[:, 0], _VIEWS.values(), strict=True):
        panel.set_ylabel(label, fontsize=8.5)
    return figure
