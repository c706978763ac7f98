"""`power` at five sizes with 1,000 simulations each, beside `dynamics`, from study 1's features.

`--accuracy` instead compares its estimates with the share of new simulated studies that reject,
and with the share of samples of study 1's pairs that do.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.study.messages import load_messages
from sketchcomm import Encoder, embed_sketches, power
from tests.power.pilots import rejects, simulate_pilot

from .measuring import SHARED_DATA, measure_command, record

SIZES = (10, 20, 30, 45, 60)
PILOT_PAIRS, N_PILOTS, N_NEW_STUDIES = 30, 20, 200
ACCURACY_SIZES = (15, 30, 60)


def measure_speed() -> None:
    with tempfile.TemporaryDirectory() as folder:
        features = Path(folder) / "study1.npz"
        embed_sketches(SHARED_DATA / "study1" / "svg", Encoder("vgg16")).save(features)
        runs = [measure_command("dynamics", features, "--out", f"{folder}/d") for _ in range(2)]
        cost = measure_command("power", features, "--pairs", *SIZES, "--out", f"{folder}/p")
    dynamics = min(run.seconds for run in runs)
    record(
        "power",
        sizes=SIZES,
        seconds=cost.seconds,
        peak_mb=cost.peak_mb,
        dynamics_seconds=dynamics,
        dynamics_runs=cost.seconds / dynamics,
    )


def measure_accuracy() -> None:
    figures, rng = {}, np.random.default_rng(0)
    for name, habit in (("no effect", 0.0), ("convergence", 0.22), ("divergence", 0.55)):
        pilots = (simulate_pilot(PILOT_PAIRS, seed, habit=habit) for seed in range(N_PILOTS))
        table = pd.concat(power(pilot, ACCURACY_SIZES, simulations=200).table for pilot in pilots)
        for size, rows in (table[table["test"] == name] if habit else table).groupby("pairs"):
            seeds = range(N_PILOTS, N_PILOTS + N_NEW_STUDIES)
            studies = (simulate_pilot(size, seed, habit=habit) for seed in seeds)
            true = np.mean([rejects(study, rng)[name] for study in studies]) if habit else 0.05
            figures[f"{name}, {size} pairs"] = {
                "true": true,
                "median": rows["power"].median(),
                "mean": rows["power"].mean(),
                "median_face_value": rows["face_value"].median(),
                "covered": ((rows["low"] <= true) & (true <= rows["high"])).mean(),
            }
    record("power_accuracy", simulated=True, **figures)


def measure_samples() -> None:
    study = load_messages(SHARED_DATA / "study1" / "svg", Encoder("vgg16"), repeated=True).embed()
    pairs, rng, figures = study.labels["pair"], np.random.default_rng(0), {}
    for size, rows in power(study, [10, 16, 24]).table.groupby("pairs"):
        samples = (rng.choice(pairs.unique(), size, replace=False) for _ in range(N_NEW_STUDIES))
        found = pd.DataFrame(rejects(study.take(pairs.isin(s).to_numpy()), rng) for s in samples)
        rows = rows.set_index("test").assign(samples=found.mean())
        figures[f"{size} pairs"] = rows[["power", "samples"]].to_dict()
    record("power_samples", **figures)


if __name__ == "__main__":
    if "--accuracy" in sys.argv:
        measure_accuracy()
        measure_samples()
    else:
        measure_speed()
