"""Run every benchmark, each alone in its own process: `python -m benchmarks [NAME...]`."""

import subprocess
import sys
from pathlib import Path

from .measuring import RESULTS, SHARED_DATA

if not SHARED_DATA.is_dir():
    sys.exit(f"The benchmarks need the reference data in {SHARED_DATA}.")

every = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
failed = [
    name
    for name in sys.argv[1:] or every
    if subprocess.run([sys.executable, "-m", f"benchmarks.bench_{name}"]).returncode
]
print(f"Figures are in {RESULTS}.")
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
