"""`power` at five sizes with 1,000 simulations each, beside `dynamics`, from study 1's features.

`--accuracy` instead compares its estimates with the share of new simulated studies that reject.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from experiments import MixedModel, power
from experiments.analyses.dynamics.nulls import permutation_p, scramble
from experiments.analyses.dynamics.rows import Similarities, build_comparisons
from sketches import embed_sketches
from tests.power.pilots import simulate_pilot
from vision import Encoder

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


def rejects(name: str, size: int, habit: float, seed: int) -> bool:
    """Whether a new simulated study rejects its own null, of 199 scrambles."""
    study = simulate_pilot(size, seed, habit=habit)
    similarities = Similarities(study.matrix, study.labels["target"])
    test = build_comparisons(study.labels)[name]
    orders = [None, *scramble(test.cells, 199, np.random.default_rng(seed))]
    responses = np.array([similarities.between(test.first, test.second, o) for o in orders])
    t = MixedModel(test.formula, test.table(similarities)).refit(responses).t[:, 1]
    return bool(permutation_p(t[0], t[1:]) <= 0.05)


def measure_accuracy() -> None:
    figures = {}
    for name, habit in (("no effect", 0.0), ("convergence", 0.22), ("divergence", 0.55)):
        pilots = (simulate_pilot(PILOT_PAIRS, seed, habit=habit) for seed in range(N_PILOTS))
        table = pd.concat(power(pilot, ACCURACY_SIZES, simulations=500).table for pilot in pilots)
        for size, rows in (table[table["test"] == name] if habit else table).groupby("pairs"):
            seeds = range(N_PILOTS, N_PILOTS + N_NEW_STUDIES)
            true = np.mean([rejects(name, size, habit, seed) for seed in seeds]) if habit else 0.05
            figures[f"{name}, {size} pairs"] = {
                "true": true,
                "median": rows["power"].median(),
                "mean": rows["power"].mean(),
                "median_face_value": rows["face_value"].median(),
                "covered": ((rows["low"] <= true) & (true <= rows["high"])).mean(),
            }
    record("power_accuracy", simulated=True, **figures)


if __name__ == "__main__":
    measure_accuracy() if "--accuracy" in sys.argv else measure_speed()
