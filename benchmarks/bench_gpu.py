"""VGG-16 fc6 on a CUDA card, from an NDJSON file to a features file, beside the usual script.

Both sides are whole processes, start-up included. Ours begins with an empty cache and fills it.
The usual script is given its PNG files already drawn. With --weights, no network is needed.
"""

import argparse
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from sketches import embed_sketches, read_sketches
from vision import Encoder, pearson

from .copies import STUDY, write_copies
from .measuring import measure_command, measure_process, record
from .peers import fetch_vgg16

USUAL = "import sys, benchmarks.peers as peers; peers.usual_gpu_script(*sys.argv[1:])"
N_COMPARED = 1000


def measure(folder: Path, weights: Path, drawings: Path, count: int) -> dict[str, object]:
    flags = ("--model", "vgg16", "--weights", weights)
    source = write_copies(folder / "sketches.ndjson", count, drawings)
    sample = list(islice(read_sketches(source), N_COMPARED))
    exact, half, single = (
        embed_sketches(sample, Encoder("vgg16", weights=weights, cache=False, **settings)).matrix
        for settings in ({"device": "cpu"}, {}, {"precision": "float32"})
    )
    torch.cuda.empty_cache()

    def run(*arguments: object) -> dict[str, float]:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            out = ("--out", Path(scratch, "features.npz" if "features" in arguments else "out"))
            return vars(measure_command(*arguments, *flags, *out, SKETCHCOMM_CACHE=scratch))

    costs = {
        "ours": run("features", source),
        "ours_without_cache": run("features", source, "--no-cache"),
        "render": vars(measure_command("render", source, "--out", folder / "png")),
        "usual_script": vars(
            measure_process([sys.executable, "-c", USUAL, folder / "png", weights, folder / "f"])
        ),
    }
    usual = np.load(folder / "f.npy", mmap_mode="r")[: len(sample)]
    found = {"float16": half, "float32": single, "usual_script": usual}
    return {
        "card": torch.cuda.get_device_name(),
        "sketches": count,
        "costs": costs,
        "per_second": {name: count / cost["seconds"] for name, cost in costs.items()},
        "times_the_usual_script": costs["usual_script"]["seconds"] / costs["ours"]["seconds"],
        "largest_change_in_a_similarity": {
            name: np.nanmax(np.abs(pearson(rows) - pearson(exact))) for name, rows in found.items()
        },
        "study": {
            name: run(name, drawings) for name in ("features", "lesion") if drawings.exists()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks gpu", description=__doc__)
    parser.add_argument("--weights", type=Path, help="timm/vgg16.tv_in1k's model.safetensors")
    parser.add_argument("--drawings", type=Path, default=STUDY, help="a study to copy and lesion")
    parser.add_argument("--sketches", type=int, default=400_000, help="each needs 45 kB of disk")
    given = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA card. `python -m benchmarks cores` times the rest.")
    weights = given.weights or fetch_vgg16()
    with tempfile.TemporaryDirectory() as folder:
        record("gpu", **measure(Path(folder), weights, given.drawings, given.sketches))


if __name__ == "__main__":
    main()
