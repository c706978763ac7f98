"""`behavior` beside the same six mixed models in R, on study 1 and on ten times as much.

R only reads the table, scores it and fits. The command also bootstraps, draws and reports.
"""

import argparse
import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from experiments import behavior, design_game, design_recognition

from .measuring import SHARED_DATA, measure_command, measure_process, record, seconds

STUDY = SHARED_DATA / "study1" / "trials.csv"
PEER = Path(__file__).with_name("lme4_behavior.R")


def enlarge(times: int, rng: np.random.Generator) -> pd.DataFrame:
    """Copies of study 1 under new names, with jittered times and a few answers flipped."""
    study = pd.read_csv(STUDY)
    names = ("participant", "pair", "sketch")
    trials = pd.concat(
        [study.assign(**{name: study[name] + f"-{n}" for name in names}) for n in range(times)]
    )
    return trials.assign(
        rt=(trials["rt"] * rng.lognormal(0, 0.1, len(trials))).round(3),
        correct=(trials["correct"] ^ (rng.random(len(trials)) < 0.02)).astype(int),
    )


def measure(table: Path, folder: Path, with_peer: bool) -> dict[str, object]:
    command = measure_command("behavior", table, "--out", folder / "ours")
    behavior(STUDY)  # imports are timed in the command
    python = seconds(partial(behavior, table))
    figures: dict[str, object] = {
        "command_seconds": command.seconds,
        "command_peak_mb": command.peak_mb,
        "python_seconds": python,
    }
    if with_peer:
        script = measure_process(["Rscript", PEER, table, folder / "peer.csv"])
        peer = pd.read_csv(folder / "peer.csv")
        results = json.loads((folder / "ours" / "results.json").read_text())
        ours = [
            results[row.result]["t"] if row.linear else results["logistic"][row.result]["z"]
            for row in peer.itertuples()
        ]
        figures |= {
            "r_script_seconds": script.seconds,
            "r_fitting_seconds": peer["seconds"][0],
            "command_against_script": script.seconds / command.seconds,
            "python_against_fitting": peer["seconds"][0] / python,
            "largest_difference_in_t_or_z": (peer["statistic"] - ours).abs().max(),
        }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="also run R at ten times the size")
    full = parser.parse_args().full
    if not shutil.which("Rscript"):
        parser.error("the peer needs R, with lme4 and lmerTest")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large = folder / "large.csv"
        enlarge(10, np.random.default_rng(0)).to_csv(large, index=False)
        sets = [[f"{letter}{index}" for index in range(8)] for letter in "ab"]
        record(
            "behavior",
            study1=measure(STUDY, folder, with_peer=True),
            ten_times=measure(large, folder, with_peer=full),
            design_game_670_pairs_seconds=seconds(partial(design_game, sets, 670)),
            design_recognition_2230_viewers_seconds=seconds(
                partial(design_recognition, large, 1060, 1170)
            ),
        )


if __name__ == "__main__":
    main()
