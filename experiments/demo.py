"""A whole simulated study, run through the same functions as a real one."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from plumbing import check_destination, say, whole_folder, write_table
from sketches import Sketch, Stroke, embed_sketches, write_ndjson
from stimuli import generate_chairs
from vision import Encoder, MissingWeights

from .agents import observe, play_drawing_game
from .analyses.behavior import Behavior, behavior
from .analyses.dynamics.analysis import Dynamics, dynamics
from .analyses.stimuli import Stimuli, make_stimuli
from .designs import design_game, design_recognition
from .reporting import (
    Analysis,
    Html,
    Note,
    Provenance,
    Section,
    Text,
    render_template,
)
lazy from .server import Server, serve

N_CHAIRS = 48
N_PAIRS = 12
N_VIEWERS = 12  # in each group
_CANVAS_SIDE = 300
_WRITES = ("*", "meshes/*", "stimuli/**/*", "behavior/*")
_PLAYABLE_GAMES = 10
_PLAYABLE_STUDY = {"context_size": 4, "blocks": 6, "undo": True}
_WELCOME = "# Try the drawing game\n\n{}\n\nIn a real study, your consent text stands here.\n"
_WITH_MODEL = (
    "You draw four chairs, again and again, and a model guesses. At first it goes by resemblance"
    " alone. After every four rounds it learns how *you* draw each chair, so see how little you can"
    " get away with."
)
_IN_TWO_TABS = (
    "Paste this page's address into a second, new tab, and go through the first pages in both. One"
    " tab becomes the sketcher and the other the viewer."
)
# Someone who is trying it out is in no hurry, and keeps nobody waiting.
_IDLE_SECONDS = 3600
_SWAPPED = "VGG-19's weights could not be downloaded, so this demo uses VGG-16."


@dataclass(repr=False, eq=False)
class Demo(Analysis):
    """The main results of the simulated study."""

    stimuli: Stimuli
    dynamics: Dynamics
    behavior: Behavior
    notes: list[str]
    provenance: Provenance
    title = "How drawings of chairs become conventions"
    simulated = True

    def summary(self) -> pd.DataFrame:
        return self.dynamics.summary()

    def results(self) -> dict[str, Any]:
        return self.dynamics.results() | {"behavior": self.behavior.results(), "notes": self.notes}

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.dynamics.tables()

    def sections(self) -> list[Section]:
        story = (
            f"sketchcomm built {N_CHAIRS} chairs, rendered and clustered them, and chose the two"
            f" sets below. {N_PAIRS} pairs of model agents then played the drawing game on them,"
            f" and {2 * N_VIEWERS} model viewers tried to recognise the drawings. No trend is"
            " scripted: the agents pay for ink, and learn which strokes their partner understands."
        )
        catalogue = self.stimuli.catalogue
        pictures = dict(zip(catalogue.names, catalogue.renders, strict=True))
        sets = Html(render_template("demo.html", sets=self.stimuli.sets, pictures=pictures))
        first, *rest = self.dynamics.sections()
        return [
            Section("The study", [Text(story), *map(Note, self.notes), first.blocks[0], sets]),
            Section("How the drawings changed", first.blocks[1:]),
            rest[0],
            replace(self.behavior.sections()[0], title="Accuracy and time"),
            *rest[1:],
        ]


def demo(
    out: str | Path = "demo",
    encoder: Encoder | None = None,
    *,
    rng: int = 0,
    overwrite: bool = False,
) -> Demo:
    """Simulate a study from meshes to results, and write each step's files.

    out : the folder to write
    encoder : the network. By default VGG-19 or, where that cannot be downloaded, VGG-16
    rng : the seed
    overwrite : replace files in `out` that an earlier demo did not write
    """
    # It writes trials.csv and the like, so it keeps clear of any folder of a real study's files.
    check_destination(out, "demo", holds=_WRITES, overwrite=overwrite)
    encoder, notes = _usable(encoder or Encoder())
    with whole_folder(out, "demo", overwrite=overwrite) as folder:
        stimuli, outlines = _make_chairs(folder, encoder, rng)

        say("Model agents are playing the drawing game.")
        design = design_game(stimuli.sets, N_PAIRS, rng=rng)
        design.save(folder / "design.csv")
        games = play_drawing_game(design, outlines, encoder, rng=rng)
        write_table(games.trials, folder / "trials.csv")
        features = embed_sketches(games.sketches, encoder)
        features.save(folder / "features.npz")
        write_ndjson(games.sketches, folder / "sketches.ndjson")

        say("Model viewers are recognising the drawings.")
        recognition = design_recognition(games.trials, N_VIEWERS, N_VIEWERS, rng=rng)
        recognition.save(folder / "recognition.csv")
        viewers = observe(recognition.trials, features, encoder=encoder)
        viewers.save(folder / "viewers.csv")

        say("Analysing.")
        performance = behavior([games.trials, viewers.trials], rng=rng)
        performance.save(folder / "behavior")
        provenance = Provenance.record("demo", seed=rng, features=encoder.provenance)
        changes = dynamics((games.sketches, features), encoder, rng=rng)
        result = Demo(stimuli, changes, performance, notes, provenance)
        result.save(folder)
    return result


def demo_game(
    out: str | Path = "demo",
    encoder: Encoder | None = None,
    *,
    partner: bool = True,
    port: int = 0,
    rng: int = 0,
) -> Server:
    """Start a short game on the demo's chairs. Open the server's `url` to play it.

    out : each call is a study of its own, in the next free folder `out/play/1`, `out/play/2`, ...
    encoder : the network. By default VGG-19 or, where that cannot be downloaded, VGG-16
    partner : whether a model guesses. If not, open the address in two tabs, one for each role
    port : where to listen; 0 takes any free one
    rng : the seed
    """
    folders = (Path(out, "play", str(number)) for number in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    encoder, _ = _usable(encoder or Encoder())
    with whole_folder(folder, "demo") as scratch:
        stimuli, _ = _make_chairs(scratch, encoder, rng)
        design = design_game(stimuli.sets, _PLAYABLE_GAMES, study=_PLAYABLE_STUDY, rng=rng)
        design.save(scratch / "design.csv")
        welcome = _WELCOME.format(_WITH_MODEL if partner else _IN_TWO_TABS)
        (scratch / "consent.md").write_text(welcome)
    return serve(
        folder / "design.csv",
        folder / "stimuli",
        folder / "study.db",
        partner="viewer" if partner else None,
        encoder=encoder,
        port=port,
        block=False,
        consent=folder / "consent.md",
        idle_timeout=_IDLE_SECONDS,
        partner_timeout=_IDLE_SECONDS,
    )


def _make_chairs(folder: Path, encoder: Encoder, rng: int) -> tuple[Stimuli, dict[str, Sketch]]:
    say(f"Building, rendering and clustering {N_CHAIRS} chairs.")
    chairs = generate_chairs(folder / "meshes", N_CHAIRS, rng=rng)
    stimuli = make_stimuli(folder / "meshes", encoder, rng=rng)
    stimuli.simulated = True
    stimuli.provenance = replace(
        stimuli.provenance, inputs={"meshes": stimuli.catalogue.fingerprint}
    )
    stimuli.save(folder / "stimuli")
    chosen = {name for names in stimuli.sets for name in names}
    outlines = {
        chair.name: Sketch(
            chair.name, tuple(Stroke(line * _CANVAS_SIDE) for line in chair.outline())
        )
        for chair in chairs
        if chair.name in chosen
    }
    return stimuli, outlines


def _usable(encoder: Encoder) -> tuple[Encoder, list[str]]:
    """The encoder and no notes or, if it is the default and cannot be had, VGG-16 and a note."""
    try:
        _ = encoder.provenance
    except MissingWeights:
        if encoder.model or encoder.weights:
            raise
        say(_SWAPPED)
        return replace(encoder, model="vgg16"), [_SWAPPED]
    return encoder, []
