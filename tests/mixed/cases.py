"""Simulated tables and formulas whose lme4 fits are kept in lme4_fits.json.

`python -m tests.mixed.cases` writes that file afresh, and needs R with lmerTest.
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


def fit_with_lme4(cases):
    """lmerTest's fit of each (table, formula), or None where it refuses."""
    with tempfile.TemporaryDirectory() as folder:
        for index, (table, formula) in enumerate(cases):
            table.to_csv(f"{folder}/{index}.csv", index=False)
            Path(f"{folder}/{index}.txt").write_text(formula + "\n")
        command = ["Rscript", str(HERE / "lme4_fits.R"), folder, str(len(cases))]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [json.loads(line) for line in printed.splitlines()]


if __name__ == "__main__":
    keys = [(seed, FORMULAS[seed % len(FORMULAS)]) for seed in range(2 * len(FORMULAS))]
    fits = fit_with_lme4([(simulate(seed), formula) for seed, formula in keys])
    lines = [
        json.dumps({"seed": seed, "formula": formula, **fit})
        for (seed, formula), fit in zip(keys, fits, strict=True)
        if fit
    ]
    (HERE / "lme4_fits.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
