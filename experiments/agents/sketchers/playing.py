"""Pairs of drawing agents play a game design."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from experiments.designs import Design
from experiments.reporting import Provenance
from experiments.study.trials import TrialTable, read_trials
from plumbing import InputError, progress
from sketches import Labelling, Sketch
from vision import Encoder

from .drawings import Drawings, gather_drawings, measure_ink
from .hands import Hand
from .meanings import measure_strokes
from .partnership import AgentSettings, Partnership
from .played import PlayedGames

_MEDIAN_SECONDS_TO_CLICK = 1.2


def play_drawing_game(
    design: Design | TrialTable,
    drawings: Drawings,
    encoder: Encoder | None = None,
    *,
    learning: bool = True,
    settings: AgentSettings | None = None,
    labelling: Labelling | None = None,
    rng: int | np.random.Generator = 0,
) -> PlayedGames:
    """Play every pair of a game design with agents whose signals are subsets of strokes.

    `drawings` gives a whole drawing of each object: a mapping from its name, or any sketches.
    With `learning=False` the agents keep their prior beliefs throughout.
    """
    encoder, settings = encoder or Encoder(), settings or AgentSettings()
    trials = _read_design(design)
    contexts = sorted({_objects_of(shown) for shown in trials["context"].unique()})
    objects = sorted({name for context in contexts for name in context})
    wholes = gather_drawings(drawings, objects, labelling)
    meanings = measure_strokes(wholes, contexts, encoder)

    games = trials.sort_values("trial").groupby("pair")
    seeds = np.random.default_rng(rng).spawn(games.ngroups)
    outcomes: dict[int, dict[str, Any]] = {}
    for (_, game), seed in zip(progress(games, "Playing", unit="pairs"), seeds, strict=True):
        played = _play_pair(game, wholes, meanings, settings, learning, seed)
        outcomes.update(zip(game.index, played, strict=True))
    table = pd.DataFrame.from_dict(outcomes, orient="index").sort_index()
    sketches = table.pop("drawn").tolist()
    provenance = Provenance.record(
        "agents",
        inputs=[design, drawings],
        seed=rng,
        learning=learning,
        encoder=encoder.provenance,
        **asdict(settings),
    )
    return PlayedGames(trials.assign(**table, simulated=True), sketches, wholes, provenance)


def _read_design(design: Design | TrialTable) -> pd.DataFrame:
    trials = read_trials(design.trials if isinstance(design, Design) else design, played=False)
    name = design if not isinstance(design, Design | pd.DataFrame) else "The design"
    numbers = trials["repetition"].map("{:02d}".format)
    usual_ids = trials["pair"] + "_" + trials["target"] + "_" + numbers
    trials["sketch"] = trials["sketch"].mask(trials["sketch"] == "", usual_ids)
    rules = [
        (trials["group"] != "communication", "is not in the group communication"),
        (trials.duplicated(["pair", "trial"]), "is also a trial of the same pair's other player"),
        (trials.duplicated("sketch"), "has the sketch id of an earlier trial"),
    ]
    for wrong, cause in rules:
        if wrong.any():
            row = trials[wrong].iloc[0]
            raise InputError(
                f"{name}: trial {row['trial']} of {row['participant']} {cause}."
                " Agents play a table such as `sketchcomm design game` writes."
            )
    return trials


def _play_pair(
    game: pd.DataFrame,
    wholes: Mapping[str, Sketch],
    meanings: Mapping[str, np.ndarray],
    settings: AgentSettings,
    learning: bool,
    rng: np.random.Generator,
) -> Iterator[dict[str, Any]]:
    hand = Hand(rng)
    column_of = {name: column for column, name in enumerate(wholes)}
    partnerships: dict[tuple[str, ...], Partnership] = {}
    for trial in game.to_dict("records"):
        context, target = _objects_of(trial["context"]), trial["target"]
        if context not in partnerships:
            columns = [column_of[name] for name in context]
            partnerships[context] = Partnership(
                [meanings[name][:, columns] for name in context],
                [measure_ink(wholes[name]) for name in context],
                settings,
                rng,
            )
        exchange = partnerships[context].exchange(context.index(target), learn=learning)
        strokes, seconds = hand.draw(wholes[target], exchange.strokes.tolist())
        labels = {key: trial[key] for key in ("pair", "target", "condition", "repetition", "trial")}
        labels["simulated"] = True
        drawn = Sketch(trial["sketch"], strokes, wholes[target].canvas, labels)
        yield {
            "drawn": drawn,
            "choice": context[exchange.choice],
            "correct": int(context[exchange.choice] == target),
            "rt": round(seconds + _MEDIAN_SECONDS_TO_CLICK * rng.lognormal(0, 0.4), 3),
            "n_strokes": len(strokes),
            "kept_strokes": "|".join(map(str, exchange.strokes)),
            "effective_sample_size": round(exchange.effective_sample_size, 1),
        }


def _objects_of(context: str) -> tuple[str, ...]:
    """A context, whatever its screen order."""
    return tuple(sorted(context.split("|")))
