"""Model listeners: accuracy on real games and with a scripted speaker, and the time they take.

The settings were chosen on fold 1 of the cued games, so the other four are given apart.
"""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd
import torch

from experiments.agents import pretrained
from experiments.study.objects import read_needed
from sketchcomm import Adaptation, Captioner, Talker, Trial, Turn, listen

from .measuring import RESULTS, SHARED_DATA, record

REFBANK = SHARED_DATA / "refbank"
CUED = REFBANK / "hawkins2020_characterizing_cued"
# Each description loses its start, until one word is left that says little of the picture.
SCRIPTS = (
    {
        "basset": "a dog with short legs and long ears that looks sleepy",
        "pug": "a small dog with a flat face like my grandpa",
        "doberman": "a thin dark dog with pointed ears like a guard",
        "goldenretriever": "a big dog with a fluffy coat that seems friendly",
    },
    {
        "bluejay": "a blue bird with a crest and a long tail looking fancy",
        "crow": "a bird that is black all over and rather spooky",
        "pigeon": "a plump grey bird that you see in the city",
        "robin": "a small bird with an orange breast like at christmas",
    },
)


def tabulate(heard: pd.DataFrame) -> dict[str, Any]:
    right = heard[["frozen", "adaptive", "eliminating"]].eq(heard["target"], axis=0)
    right = right.assign(people=heard["people"])
    by_repetition = right.groupby(heard["repetition"]).mean().round(3)
    overall = right.mean().round(4).to_dict()
    return {
        "games": heard["pair"].nunique(),
        **overall,
        "adaptive_by_repetition": [*by_repetition["adaptive"]],
    }


def replay(name: str, source: Any, **settings: Any) -> Any:
    """Times include saving, and so training the captioner that is saved."""
    wall, processor = time.perf_counter(), time.process_time()
    result = listen(source, **settings)
    result.save(RESULTS / f"listening_{name}", overwrite=True)
    fields = result.results()
    record(
        f"listening_{name}",
        seconds=time.perf_counter() - wall,
        processor_seconds=time.process_time() - processor,
        all=tabulate(result.heard),
        after_fold_1=tabulate(result.heard.query("fold > 1")),
        **{key: fields[key] for key in ("adaptive_minus", "forgetting")},
        lesions={name: found["change"] for name, found in fields["lesions"].items()},
    )
    return result


def time_trials(talker: Talker, trials: list[tuple[tuple[str, ...], str, str]]) -> pd.DataFrame:
    """Play (context, target, text) on one core. Seconds are the processor's."""
    torch.set_num_threads(1)
    rows = []
    for context, target, text in trials:
        start = time.process_time()
        choice = talker.choose(Turn(context), text)
        answered = time.process_time()
        talker.learn(Trial(Turn(context), text, target, {}), sent=False)
        rows.append((choice == target, answered - start, time.process_time() - start))
    return pd.DataFrame(rows, columns=["right", "answer", "answer_and_learn"])


def cued() -> None:
    result = replay("cued", CUED, lesions=False)
    game = result.heard[result.heard["conversation"] == result.heard["conversation"].iloc[0]]
    times = time_trials(
        Talker(result.captioner), game[["context", "target", "text"]].to_numpy().tolist()
    )
    record("listening_lstm_trial", **times["answer_and_learn"].agg(["median", "max"]))


def scripted() -> None:
    rng, games = np.random.default_rng(0), []
    for script in SCRIPTS:
        pictures = read_needed(SHARED_DATA / "objects" / "images", script)
        captioner: Captioner = pretrained.PretrainedCaptioner(pictures)
        trials = [
            (tuple(script), target, " ".join(script[target].split()[-words:]))
            for words in (12, 7, 4, 2, 1, 1)
            for target in rng.permutation(list(script)).tolist()
        ]
        game = time_trials(Talker(captioner, Adaptation(batch_size=pretrained.BATCH_SIZE)), trials)
        frozen = Talker(captioner)
        game["frozen"] = [frozen.choose(Turn(c), text) == target for c, target, text in trials]
        games.append(game.assign(repetition=game.index // len(script) + 1))
    played = pd.concat(games)
    record(
        "listening_scripted",
        **played.groupby("repetition")[["frozen", "right"]].mean().to_dict("list"),
        **played[["answer", "answer_and_learn"]].agg(["median", "max"]).to_dict(),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--games", type=int, help="for lesions (default all) and tangrams (3)")
    given = parser.parse_args()
    pictured: dict[str, Any] = {"objects": REFBANK / "images", "lesions": False}
    parts = {
        "cued": cued,
        "partners": lambda: replay("partners", REFBANK / "hawkins2023_frompartners", lesions=False),
        "lesions": lambda: replay("lesions", CUED, games=given.games),
        "scripted": scripted,
        "tangrams": lambda: replay(
            "tangrams", CUED, captioner="pretrained", games=given.games or 3, **pictured
        ),
    }
    for part in given.parts or parts:
        parts[part]()
