"""`agents`: drawing agents play a game design."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import Analysis, Provenance, Section
from experiments.study.trials import (
    HasTrials,
    TrialTable,
    fill_optional,
    read_trials,
    split_context,
)
from plumbing import InputError, name_sketch, name_some, progress, say
from sketches import Labelling, Sketch, read_sketches, write_ndjson
from vision import Encoder

from .drawing_report import write_sections
from .hands import Hand
from .player import Turn, play_trial
from .sketchers import AgentSettings, DrawingAgent, Repertoire, measure_strokes

MAX_STROKES = 100
_MEDIAN_SECONDS_TO_CLICK = 1.2
_LABELS = ("pair", "target", "condition", "repetition", "trial", "sender", "receiver", "stage")

Drawings = Mapping[str, Sketch] | str | Path | Iterable[Sketch]


@dataclass(repr=False)
class PlayedGames(Analysis):
    """`trials` is the design with its outcomes, and `sketches` has a sketch for each row."""

    trials: pd.DataFrame
    sketches: list[Sketch]
    drawings: dict[str, Sketch]
    provenance: Provenance
    title = "Drawing agents"
    simulated = True

    def summary(self) -> pd.DataFrame:
        means = self.trials.groupby(["condition", "repetition"], as_index=False).agg(
            strokes=("n_strokes", "mean"),
            accuracy=("correct", "mean"),
            rt=("rt", "mean"),
            effective_sample_size=("effective_sample_size", "median"),
        )
        return means.sort_values(["condition", "repetition"], ascending=[False, True])

    def results(self) -> dict[str, Any]:
        return {
            "n_pairs": self.trials["pair"].nunique(),
            "by_repetition": self.summary().to_dict("records"),
            "drawings": {name: drawing.id for name, drawing in self.drawings.items()},
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"trials": self.trials}

    def write_extras(self, folder: Path) -> None:
        write_ndjson(self.sketches, folder / "sketches.ndjson")

    def sections(self) -> list[Section]:
        return write_sections(self.trials, self.sketches, self.summary(), self.provenance.settings)


def play_drawing_game(
    design: TrialTable | HasTrials,
    drawings: Drawings,
    encoder: Encoder | None = None,
    *,
    learning: bool = True,
    settings: AgentSettings | None = None,
    labelling: Labelling | None = None,
    rng: int | np.random.Generator = 0,
) -> PlayedGames:
    """Play every game of a design with agents whose signals are subsets of strokes.

    design : a trial table, in which each drawing has one receiver
    drawings : a whole drawing of each object: a mapping from its name, or any sketches
    encoder : the network that says what the strokes first seem to mean
    learning : with False, the agents keep their prior beliefs throughout
    settings : the agents' parameters
    labelling : where the drawings' labels come from
    rng : the seed
    """
    encoder, settings = encoder or Encoder(), settings or AgentSettings()
    trials = _read_design(design)
    contexts = sorted({tuple(sorted(split_context(cell))) for cell in trials["context"].unique()})
    wholes = _gather(drawings, sorted({name for one in contexts for name in one}), labelling)
    meanings = measure_strokes(wholes, contexts, encoder)

    games = trials.sort_values("trial", kind="stable").groupby("pair")
    seeds = np.random.default_rng(rng).spawn(games.ngroups)
    outcomes: dict[int, dict[str, Any]] = {}
    for (_, game), seed in zip(progress(games, "Playing", unit="pairs"), seeds, strict=True):
        played = _play(game, wholes, Repertoire(wholes, meanings, settings, seed), learning, seed)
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


def _read_design(design: TrialTable | HasTrials) -> pd.DataFrame:
    trials = read_trials(design, played=False)
    makers = trials.filter(["pair", "target", "repetition", "sender"]).to_numpy()
    usual_ids = [name_sketch(*maker) for maker in makers]
    trials["sketch"] = trials["sketch"].mask(trials["sketch"] == "", usual_ids)
    full = fill_optional(trials)
    rules = {
        "is not in the group communication": full["group"] != "communication",
        "is not drawn": full["medium"] != "drawing",
        "has no receiver": full["receiver"] == "",
        "has a second receiver": full.duplicated(["pair", "trial", "sender"]),
        "has the sketch id of an earlier trial": full.duplicated("sketch"),
    }
    for cause, wrong in rules.items():
        if wrong.any():
            row, name = full[wrong].iloc[0], design if isinstance(design, str | Path) else "Design"
            raise InputError(
                f"{name}: trial {row['trial']} of {row['participant']} {cause}."
                " Agents play games in which each drawing goes to one viewer."
            )
    return trials


def _gather(
    source: Drawings, objects: Collection[str], labelling: Labelling | None
) -> dict[str, Sketch]:
    """A usable drawing of each object, in the order of `objects`."""
    found: dict[str, Sketch] = dict(source) if isinstance(source, Mapping) else {}
    n_candidates = 0
    for sketch in () if isinstance(source, Mapping) else read_sketches(source, labelling):
        name = sketch.id if sketch.id in objects else sketch.labels.get("target", "")
        if name in objects:
            n_candidates += 1
            if name not in found or len(sketch.strokes) > len(found[name].strokes):
                found[name] = sketch
    if n_candidates > len(found):
        say("Some objects have several drawings. The one with the most strokes is used.")
    if missing := [name for name in objects if name not in found]:
        raise InputError(
            f"The design has objects with no drawing: {name_some(missing)}."
            " A drawing belongs to the object named by its id or its `target` label."
        )
    for name in objects:
        if not 1 <= (n_strokes := len(found[name].strokes)) <= MAX_STROKES:
            raise InputError(
                f"{found[name].origin or found[name].id}: the drawing of {name} has {n_strokes:,}"
                f" strokes. Agents need 1 to {MAX_STROKES} to choose from; a picture has none."
            )
    return {name: replace(found[name], labels={}) for name in objects}


def _play(
    game: pd.DataFrame,
    wholes: Mapping[str, Sketch],
    repertoire: Repertoire,
    learning: bool,
    rng: np.random.Generator,
) -> Iterator[dict[str, Any]]:
    full = fill_optional(game).fillna({"feedback": True})
    hands = {name: Hand(rng) for name in full["sender"].unique()}
    players = {name: DrawingAgent(repertoire, rng) for name in {*hands, *full["receiver"]}}
    for row in full.to_dict("records"):
        sender, receiver, target = row["sender"], row["receiver"], row["target"]
        turn = Turn(tuple(split_context(row["context"])), sender, (receiver,), row["repetition"])
        trial = play_trial(players, turn, target, feedback=learning and row["feedback"])
        strokes, seconds = hands[sender].draw(wholes[target], trial.message.strokes)
        labels = {key: row[key] for key in _LABELS if key in game} | {"simulated": True}
        sample_size = min(players[name].effective_sample_size for name in (sender, receiver))
        yield {
            "drawn": Sketch(row["sketch"], strokes, wholes[target].canvas, labels),
            "choice": trial.choices[receiver],
            "correct": int(trial.choices[receiver] == target),
            "rt": round(seconds + _MEDIAN_SECONDS_TO_CLICK * rng.lognormal(0, 0.4), 3),
            "n_strokes": len(strokes),
            "kept_strokes": "|".join(map(str, trial.message.strokes)),
            "effective_sample_size": round(sample_size, 1),
        }
