"""`language` and `dynamics` on the cued tangram games, from cold, beside a spaCy and lme4 script.

The script draws a few of each null and refits lme4 to them. Its time for the rest is extrapolated.
`--scale` runs `language` at ten times the games instead, and `dynamics` at a tenth.
"""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from utterances import read_utterances
from utterances.folders import read_chat

from .measuring import SHARED_DATA, measure_command, measure_process, record

CUED = SHARED_DATA / "refbank" / "hawkins2020_characterizing_cued"
PERMUTATIONS = 1000
PUBLISHED_COUNTS = {"clustering": 100}
SAMPLE = 5


def beside_the_script(folder: Path) -> None:
    cold = {"SKETCHCOMM_CACHE": str(folder / "cache")}
    ours = {
        name: measure_command(name, CUED, "--out", folder / name, **cold)
        for name in ("language", "dynamics")
    }
    script = Path(__file__).with_name("plain_language.py")
    peer = measure_process([sys.executable, script, CUED, folder, SAMPLE])
    draws = json.loads((folder / "draws.json").read_text())
    rest = {n: s * (PUBLISHED_COUNTS.get(n, PERMUTATIONS) / SAMPLE - 1) for n, s in draws.items()}
    seconds = sum(cost.seconds for cost in ours.values())
    record(
        "language",
        seconds=seconds,
        peak_mb=max(cost.peak_mb for cost in ours.values()),
        commands={name: asdict(cost) for name, cost in ours.items()},
        script_measured=asdict(peer) | {"draws_of_each_null": SAMPLE},
        script_extrapolated_seconds=rest,
        ratio=(peer.seconds + sum(rest.values())) / seconds,
    )


def at_ten_times(folder: Path) -> None:
    """Each copy of a game ends its texts with more full stops, so that they are parsed afresh."""
    trials, chat, figures = read_utterances(CUED).table, read_chat(CUED), {}
    for name, sizes in {"language": (83, 830), "dynamics": (8, 80)}.items():
        for size in sizes:
            games = trials["pair"].unique()[:size]
            (study := folder / f"{name}{size}").mkdir()
            for file, rows in {"trials": trials.drop(columns="id"), "messages": chat}.items():
                rows = rows[rows["pair"].isin(games)]
                copies = (
                    rows.assign(pair=rows["pair"] + f"-{n}", text=rows["text"] + "." * n)
                    for n in range(size // len(games))
                )
                pd.concat(copies).to_csv(study / f"{file}.csv", index=False)
            out = folder / f"{name}{size}_out"
            cost = measure_command(name, study, "--out", out, SKETCHCOMM_CACHE=f"{study}_cache")
            found = json.loads((out / "results.json").read_text())
            rows = found["counts"].get("descriptions") or found["divergence"]["n"]
            figures[f"{name}, {size} games"] = asdict(cost) | {"rows": rows}
    record("language_scale", **figures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (at_ten_times if "--scale" in sys.argv else beside_the_script)(Path(scratch))
