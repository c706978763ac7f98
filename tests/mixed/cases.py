"""Simulated tables and formulas whose lme4 fits are kept in lme4_fits.json and lme4_tests.json.

`python -m tests.mixed.cases` writes those files afresh, and needs R with lmerTest.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
FORMULAS = [
    "y ~ x + (1 | g)",
    "y ~ x * f + (1 + x | g) + (1 | h)",
    "y ~ poly(step, 3) + (step | g) + (step | h)",
    "y ~ f * k * x + (1 | g) + (1 | h) + (1 | g:h)",
    "y ~ x + z + (x + z || g)",
    "y ~ 0 + f + x:k + (0 + x | g) + (1 | h)",
    "y ~ x + (1 | h/g)",
    "y ~ x + (1 | k/h/g)",
    "log(positive) ~ scale(z) + I(x^2) + factor(step) + (1 | g)",
    "y ~ k/x + (k | g)",
    "y ~ x:f + k:f + f - 1 + (0 + k | h) + (1 | g)",
    "y ~ (x + f + k)^2 - f:k + (1 | g)",
    "y ~ `odd name` * flag + my.dose + (1 + `odd name` | g)",
    "y ~ x + twice + f * alias + (1 | g)",
    "gappy ~ scale(holes) * k + (1 | g) + (1 | h)",
    "y ~ x * k + (x * k | h)",
    "y ~ log(abs(x) + 1e-6) + I((x - 1)/2) + I(-z) + I(step > 2) + (1 | g)",
    'y ~ poly(x, 2, raw = TRUE) + poly(z, 1) + relevel(factor(f), ref = "c") + (1 | h)',
    "y ~ 1 + (1 | g) + (0 + x | g) + (f | h)",
    "y ~ f:k + (1 | g)",
]
# Each has a model, another to test it against, and its contrasts.
NESTED = [
    ("x + (1 | g)", "(1 | g)", "treatment"),
    ("x * f + (1 | g) + (1 | h)", "x + f + (1 | g) + (1 | h)", "sum"),
    ("x + (1 + x | g) + (1 + x | h)", "(1 + x | g) + (1 + x | h)", "treatment"),
    ("x + k + (x || g) + (1 | h)", "x + k + (1 | g)", "treatment"),
    ("poly(x, 2) + (1 | h/g)", "x + (1 | h) + (1 | h:g)", "treatment"),
    ("x * k + (k | g) + (0 + x | h)", "x * k + (1 | g) + (0 + x | h)", "sum"),
    ("x + (x || g)", "x + (x | g)", "treatment"),
    ("0 + f + f:x + (f | g)", "x + (f | g)", "sum"),
    ("x * k + (x * k | g) + (1 | h)", "x + k + (x * k | g) + (1 | h)", "treatment"),
    ("x + (1 | g) + (1 | f)", "0 + x + (1 | g) + (1 | f)", "treatment"),
]


def simulate_answers(seed, n_g=30, n_h=12, n=1200):
    """A table with log odds plus noise as `y`, and their sign as `right`."""
    rng = np.random.RandomState(seed)
    g, h = (rng.choice(m, n, p=rng.dirichlet(np.full(m, 3.0))) for m in (n_g, n_h))
    x, f, k = rng.normal(size=n), rng.randint(3, size=n), rng.randint(2, size=n)
    y = 0.5 + 0.4 * x + 0.3 * k + rng.logistic(size=n)
    for codes, count in ((g, n_g), (h, n_h)):
        for column, spread in ((1, 0.9), (x, 0.5), (k, 0.6)):
            y += spread * rng.normal(size=count)[codes] * column
    labels = {"f": np.array(list("bac"))[f], "k": np.array(["on", "off"])[k]}
    return pd.DataFrame(
        {"y": y, "right": (y > 0) * 1, "x": 2 * x + 1, "g": [f"g{i}" for i in g], "h": h, **labels}
    )


def simulate(seed):
    """An unbalanced table, whose size, units and variances differ widely with the seed."""
    # The legacy generator's stream is frozen, so the kept fits stay valid.
    rng = np.random.RandomState(seed)
    n_g, n_h = rng.choice([6, 12, 30]), rng.choice([4, 7, 15])
    n = n_g * n_h + int(rng.choice([30, 100, 500]))
    g, h = (rng.choice(m, n, p=rng.dirichlet(np.full(m, 3.0))) for m in (n_g, n_h))
    x, z = rng.normal(size=(2, n))
    step, f, k = rng.randint(6, size=n), rng.randint(3, size=n), rng.randint(2, size=n)
    y = 0.3 * x + 0.1 * step + 0.4 * f + rng.normal(size=n)
    for codes in (g, h, g * n_h + h):
        for column in (1, x, z, step / 3, k):
            y += (
                rng.choice([0, 0, 0.2, 0.7, 3])
                * rng.normal(size=n_g * n_h)[codes]
                * column
                * (codes is g or codes is h or column is k)
            )
    return pd.DataFrame(
        {
            "y": y * rng.choice([1e-3, 1, 1e4]) + rng.choice([0, 50]),
            "x": x * rng.choice([1, 1, 0.1, 10]) + rng.choice([0, 0, 2]),
            "z": z * rng.choice([1, 3]),
            "step": step,
            "f": np.array(list("bac"))[f],
            "k": np.array(["on", "off"])[k],
            "g": [f"g{i}" for i in g],
            "h": h,
            "positive": np.exp(y / 5),
            "odd name": x,
            "my.dose": z * 1e5 + 1e7,
            "flag": np.where(k, "TRUE", "FALSE"),
            "alias": np.where(f == 2, "late", "early"),
            "gappy": np.where(rng.rand(n) < 0.05, np.nan, y),
            "holes": np.where(rng.rand(n) < 0.05, np.nan, x),
        }
    ).assign(twice=lambda frame: 2 * frame["x"])


def keep_fits(name, make_table, cases):
    """Run name.R on each case's seeded table, and keep what it prints in name.json."""
    with tempfile.TemporaryDirectory() as folder:
        for seed, case in enumerate(cases):
            make_table(seed).to_csv(f"{folder}/{seed}.csv", index=False)
            Path(f"{folder}/{seed}.txt").write_text("\n".join(case.values()) + "\n")
        command = ["Rscript", str(HERE / f"{name}.R"), folder, str(len(cases))]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    fits = enumerate(map(json.loads, printed.splitlines()))
    lines = [json.dumps({"seed": seed, **cases[seed], **fit}) for seed, fit in fits if fit]
    (HERE / f"{name}.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


TESTS = [
    {"formula": f"{y} ~ {one}", "against": f"{y} ~ {other}", "family": family, "contrasts": kind}
    for y, family in (("right", "binomial"), ("y", "gaussian"))
    for one, other, kind in NESTED
]

if __name__ == "__main__":
    keep_fits("lme4_fits", simulate, [{"formula": formula} for formula in 2 * FORMULAS])
    keep_fits("lme4_tests", simulate_answers, TESTS)
