"""`power` at five sizes with 1,000 simulations each, beside `dynamics`, from study 1's features."""

import tempfile
from pathlib import Path

from sketches import embed_sketches
from vision import Encoder

from .measuring import SHARED_DATA, measure_command, record

SIZES = (10, 20, 30, 45, 60)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        features = Path(folder) / "study1.npz"
        embed_sketches(SHARED_DATA / "study1" / "svg", Encoder("vgg16")).save(features)
        runs = [measure_command("dynamics", features, "--out", f"{folder}/d") for _ in range(2)]
        power = measure_command("power", features, "--pairs", *SIZES, "--out", f"{folder}/p")
    dynamics = min(run.seconds for run in runs)
    record(
        "power",
        sizes=SIZES,
        seconds=power.seconds,
        peak_mb=power.peak_mb,
        dynamics_seconds=dynamics,
        dynamics_runs=power.seconds / dynamics,
    )


if __name__ == "__main__":
    main()
