"""VGG-16 fc6 from SVG files to vectors, beside OpenVINO and stock torchvision.

Every side reads and rasterises with our code, and is warmed up first. The cache is off.
`--full` also times the command on all of study 1.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from sketches import embed_sketches, read_sketches, render_sketch
from vision import Encoder, find_images, pearson, read_image

from . import peers
from .measuring import SHARED_DATA, measure_command, record, seconds

STUDY = SHARED_DATA / "study1" / "svg"
N_SKETCHES = 192
N_FOR_TORCHVISION = 32


def main() -> None:
    files = sorted(STUDY.rglob("*.svg"))
    sample = [files[i] for i in np.random.default_rng(0).choice(len(files), N_SKETCHES, False)]
    pictures = {
        "renders": [read_image(p) for p in find_images(SHARED_DATA / "objects/images").values()],
        # No pixel is white and no region flat, which is the tuned path's worst case.
        "noise": list(np.random.default_rng(0).integers(0, 255, (32, 224, 224, 3), np.uint8)),
    }
    stock = peers.torchvision_embedder()
    exact = stock(draw(sample[:N_FOR_TORCHVISION]))
    figures = {"torchvision": measure(stock, sample[:N_FOR_TORCHVISION], pictures)}

    encoder = Encoder("vgg16", device="cpu", cache=False)
    found = embed_sketches(sample, encoder).matrix[:N_FOR_TORCHVISION]
    figures["ours_float32"] = {
        "sketches": len(sample) / seconds(partial(embed_sketches, sample, encoder)),
        **picture_rates(encoder.embed, pictures),
        "largest_feature_error": np.abs(found - exact).max(),
        "largest_similarity_error": np.abs(pearson(found) - pearson(exact)).max(),
    }
    for precision in ("float32", "bfloat16") if peers.has_bfloat16() else ("float32",):
        openvino = peers.openvino_embedder(precision)
        figures[f"openvino_{precision}"] = measure(openvino, sample, pictures)

    ratios = {
        f"{ours}_over_{peer}": figures[ours]["sketches"] / figures[peer]["sketches"]
        for ours in figures
        if ours.startswith("ours")
        for peer in figures
        if not peer.startswith("ours")
    }
    commands = {"one_sketch": sample[0]} | ({"study1": STUDY} if "--full" in sys.argv else {})
    with tempfile.TemporaryDirectory() as folder:
        flags = ("--model", "vgg16", "--no-cache", "--out", Path(folder) / "features.npz")
        costs = {
            name: vars(measure_command("features", source, *flags))
            for name, source in commands.items()
        }
    record("features", images_per_second=figures, sketch_ratios=ratios, command=costs)


def draw(files):
    return map(render_sketch, read_sketches(files))


def measure(embed, files, pictures) -> dict[str, float]:
    rate = len(files) / seconds(lambda: embed(draw(files)))
    return {"sketches": rate, **picture_rates(embed, pictures)}


def picture_rates(embed, pictures) -> dict[str, float]:
    return {
        kind: len(images) / seconds(partial(embed, images)) for kind, images in pictures.items()
    }


if __name__ == "__main__":
    main()
