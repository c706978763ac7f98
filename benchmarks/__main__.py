"""Reproduce the figures in the docs, one benchmark at a time: `python -m benchmarks [NAME...]`.

`gpu` runs only when it is named, and takes options of its own.
"""

import subprocess
import sys

from .measuring import RESULTS, SHARED_DATA

RUNS = (
    "features --full",
    "lesions --full",
    "cores",
    "timm",
    "reading",
    "svg",
    "scale",
    "power",
    "behavior --full",
    "server",
    "server --design pairs --games 20",
    "server --design pairs --games 20 --partner viewer",
    "server --design pairs --games 20 --partner listener --medium text",
    "conventions --full",
    "stimuli --full",
    "permutations --full",
    "fit --full",
    "fit --accuracy",
    "commands",
    "match --full",
    "survival",
    "power --accuracy",
    "calibration",
    "behavior_nulls",
    "listening",
    "language",
    "language --scale",
    "language_nulls",
    "trend_nulls",
)

if sys.argv[1:2] == ["gpu"]:
    sys.exit(subprocess.call([sys.executable, "-m", "benchmarks.bench_gpu", *sys.argv[2:]]))
if not SHARED_DATA.is_dir():
    sys.exit(f"The benchmarks need the reference data in {SHARED_DATA}.")

failed = [
    run
    for run in RUNS
    if run.startswith(tuple(sys.argv[1:]) or "")
    and subprocess.run([sys.executable, "-m", *f"benchmarks.bench_{run}".split()]).returncode
]
print(f"Figures are in {RESULTS}.")
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
