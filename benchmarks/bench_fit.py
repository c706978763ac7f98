"""Logistic fits beside glmer at 7,000 and 70,000 rows, and false rejections by `fit`'s tests."""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from plumbing import InputError, progress
from sketchcomm import fit

from .measuring import SHARED_DATA, measure_command, measure_process, record, seconds

STUDY = SHARED_DATA / "tables" / "close_far_recognition.csv"
PEER = Path(__file__).with_name("lme4_logistic.R")
COLUMNS = ["gameID", "target", "condition", "correct", "num_strokes"]
RANDOM = {
    "intercepts": "(1 | gameID) + (1 | target)",
    "slopes": "(1 + condition | gameID) + (1 + condition | target)",
}


def enlarge(study: pd.DataFrame, times: int, rng: np.random.Generator) -> pd.DataFrame:
    """Copies under new viewers' names, with a few answers flipped."""
    rows = pd.concat([study.assign(gameID=study["gameID"] + f"-{n}") for n in range(times)])
    return rows.assign(correct=rows["correct"] ^ (rng.random(len(rows)) < 0.02).astype(int))


def race(rows: pd.DataFrame, formula: str, folder: Path) -> dict[str, float]:
    table = folder / "table.csv"
    rows.to_csv(table, index=False)
    ours = fit(rows, formula, family="binomial")  # imports are timed in the command
    fitting = seconds(partial(fit, rows, formula, family="binomial"))
    command = measure_command("fit", table, formula, "--family", "binomial")
    script = measure_process(["Rscript", PEER, table, formula, folder / "peer.csv"])
    peer = pd.read_csv(folder / "peer.csv")
    return {
        "fit_seconds": fitting,
        "glmer_seconds": peer["seconds"][0],
        "fit_against_glmer": peer["seconds"][0] / fitting,
        "command_seconds": command.seconds,
        "command_peak_mb": command.peak_mb,
        "command_against_script": script.seconds / command.seconds,
        "largest_difference_in_z": (peer["z"] - ours.fixed["z"]).abs().max(),
        "deviance_less_glmer_s": ours.deviance - peer["deviance"][0],
    }


def count_rejections(
    study: pd.DataFrame, response: str, family: str, n_studies: int, rng: np.random.Generator
) -> dict[str, float]:
    """Studies of 40 of the real viewers, with the condition shuffled within each."""
    null, p = f"{response} ~ {RANDOM['intercepts']}", []
    for _ in progress(range(n_studies), family, unit="studies"):
        rows = study[study["gameID"].isin(rng.choice(study["gameID"].unique(), 40, False))]
        rows = rows.assign(condition=rows.groupby("gameID")["condition"].transform(rng.permutation))
        try:
            result = fit(rows, f"{null} + condition", family=family, against=null)
        except InputError:
            continue
        p.append([result.fixed["p"][1], result.comparison["p"]])
    coefficient, likelihood_ratio = np.less(p, 0.05).mean(axis=0)
    return {"fitted": len(p), "coefficient": coefficient, "likelihood_ratio": likelihood_ratio}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="also slopes at 70,000 rows")
    parser.add_argument("--accuracy", action="store_true", help="count rejections; time nothing")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    study = pd.read_csv(STUDY, usecols=COLUMNS)
    if options.accuracy:
        record(
            "fit_accuracy",
            logistic=count_rejections(study, "correct", "binomial", 300, rng),
            linear=count_rejections(study, "num_strokes", "gaussian", 300, rng),
        )
        return
    if not shutil.which("Rscript"):
        parser.error("the peer needs R, with lme4")
    with tempfile.TemporaryDirectory() as name:
        figures = {
            f"{kind}_{len(rows)}": race(rows, f"correct ~ condition + {random}", Path(name))
            for rows in (study, enlarge(study, 10, rng))
            for kind, random in RANDOM.items()
            if options.full or rows is study or kind == "intercepts"
        }
    record("fit", **figures)


if __name__ == "__main__":
    main()
