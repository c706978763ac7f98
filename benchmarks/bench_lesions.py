"""`sketchcomm lesion` on study 1, beside OpenVINO on the same lesioned images.

Ours is the whole command, from start-up to the last heat map. OpenVINO is timed on images that
are already drawn, after it has compiled its model. `--full` takes all of study 1.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from sketches import read_sketches, render_lesions, render_sketch

from .measuring import SHARED_DATA, measure_command, record, seconds
from .peers import has_bfloat16, openvino_embedder, torchvision_embedder

STUDY = SHARED_DATA / "study1" / "svg"
PEER_IMAGES = 160
CHECKED_DRAWINGS = 8


def copy_pairs(folder: Path, n_pairs: int) -> Path:
    """The drawings of pairs spread evenly through the study."""
    pairs = sorted({path.name.split("_")[0] for path in STUDY.iterdir()})
    folder.mkdir()
    for place in np.linspace(0, len(pairs) - 1, n_pairs).astype(int):
        for path in STUDY.glob(f"{pairs[place]}_*"):
            shutil.copy(path, folder)
    return folder


def largest_error(strokes: pd.DataFrame, sketches: dict, rng: np.random.Generator) -> float:
    """How far the importances of some drawings are from stock torchvision's."""
    embed, errors = torchvision_embedder(), []
    for name in rng.choice(strokes["id"].unique(), CHECKED_DRAWINGS, replace=False):
        rows = strokes[strokes["id"] == name]
        reference = render_sketch(sketches[rows["reference"].iloc[0]])
        features = embed([reference, *render_lesions(sketches[name])])
        intact, *lesioned = np.corrcoef(features)[0, 1:]
        errors.append(np.abs(intact - lesioned - rows["importance"]).max())
    return max(errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="all 65 pairs")
    parser.add_argument("--pairs", type=int, default=12)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)

    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        source = STUDY if arguments.full else copy_pairs(home / "svg", arguments.pairs)
        sketches = {sketch.id: sketch for sketch in read_sketches(source)}
        options = ("--model", "vgg16", "--out", home / "out")
        # The first run on a machine compiles kernels, as OpenVINO does before it is timed.
        first = next(source.iterdir())
        measure_command("lesion", first, "--against", "intact", "--no-cache", *options)
        cost = measure_command("lesion", source, "--no-cache", *options)
        strokes = pd.read_csv(home / "out" / "strokes.csv")
        report_mb = (home / "out" / "report.html").stat().st_size / 1e6

    sample = strokes.sample(PEER_IMAGES, random_state=rng).itertuples()
    images = [render_sketch(sketches[row.id].without(row.stroke)) for row in sample]
    rate, peers = len(strokes) / cost.seconds, {}
    for precision in ["float32", "bfloat16"][: 1 + has_bfloat16()]:
        embed = openvino_embedder(precision)
        peer_rate = len(images) / seconds(lambda embed=embed: embed(images))
        peers[f"openvino_{precision}"] = {"per_second": peer_rate, "ratio": rate / peer_rate}
    record(
        "lesions_full" if arguments.full else "lesions",
        lesions=len(strokes),
        seconds=cost.seconds,
        per_second=rate,
        peak_mb=cost.peak_mb,
        report_mb=report_mb,
        peer_images=len(images),
        **peers,
        largest_error=largest_error(strokes, sketches, rng),
    )


if __name__ == "__main__":
    main()
