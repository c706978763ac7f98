"""`dynamics` from features at one, three and ten times study 1's pairs.

The larger studies are simulated: each is study 1's pairs again, with noise on their features and
their targets renamed at random.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

from experiments.study.messages import load_messages
from vision import Encoder, Features, join_features

from .measuring import SHARED_DATA, measure_command, record


def copy_pairs(study: Features, copy: int) -> Features:
    rng = np.random.default_rng(copy)
    labels, targets = study.labels, study.labels["target"].unique()
    renamed = labels.assign(
        id=labels["id"] + f"-{copy}",
        pair=labels["pair"] + f"-{copy}",
        target=labels["target"].map(dict(zip(targets, rng.permutation(targets), strict=True))),
        simulated=True,
    )
    noise = rng.standard_normal(study.matrix.shape, np.float32) * study.matrix.std() / 2
    return Features(study.matrix + noise, renamed, study.provenance)


def main() -> None:
    study = load_messages(SHARED_DATA / "study1" / "svg", Encoder("vgg16"), repeated=True).embed()
    figures = {}
    for times in (1, 3, 10):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            join_features(copy_pairs(study, copy) for copy in range(times)).save(folder / "f.npz")
            cost = measure_command("dynamics", folder / "f.npz", "--out", folder / "out")
            results = json.loads((folder / "out" / "results.json").read_text())
        figures[f"{results['counts']['pairs']} pairs"] = vars(cost) | {
            "divergence_rows": results["divergence"]["n"]
        }
    record("scale", simulated=True, **figures)


if __name__ == "__main__":
    main()
