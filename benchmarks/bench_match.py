"""The choice of bridge between drawings and renders, on the 512 sketches of 32 objects.

Every other sketcher is used for choosing, and the rest are held out. Each row varies the
default. `--full` adds other layers and backbones.
"""

import argparse

import numpy as np

from experiments.analyses.match import match
from experiments.study.cropping import crop_alike, trace_edges
from experiments.study.objects import read_objects
from experiments.study.resemblance import Bridge
from sketches import read_sketches, render_sketch
from vision import Encoder, standardize

from .measuring import SHARED_DATA, record

DATA = SHARED_DATA / "objects"
OTHER_LAYERS = ("pool3", "conv5_1", "pool5", "fc6")
OTHER_BACKBONES = ("resnet18.a1_in1k", "resnet50.a1_in1k")


def vary_default(bridge: Bridge, images: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Resemblance under the default, and under variants that share its features."""

    def embed(pictures: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(list(bridge.encoder.embed_groups([one] for one in pictures)))

    def centre(vectors: np.ndarray) -> np.ndarray:
        return standardize(vectors - vectors.mean(axis=0))

    pictures = bridge.cropped
    features = embed([next(crop_alike([image])) for image in images])
    unpooled = embed(pictures)
    traced = embed([trace_edges(picture) for picture in pictures])
    drawings, objects, edges = map(bridge.to_vectors, (features, unpooled, traced))
    return {
        "default": bridge.compare_features(features),
        "no centring": drawings @ objects.T,
        "drawings centred on their own mean": centre(drawings) @ centre(objects).T,
        "own mean, edge maps as the objects": centre(drawings) @ centre(edges).T,
        "own mean, no pooling": centre(standardize(features)) @ centre(standardize(unpooled)).T,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="other layers and backbones too")
    full = parser.parse_args().full

    sketches = list(read_sketches(DATA / "sketches"))
    sketchers = np.array([sketch.labels["pair"] for sketch in sketches])
    held_out = np.isin(sketchers, np.unique(sketchers)[1::2])
    default = Bridge(read_objects(DATA / "images"), Encoder("vgg16"))
    targets = np.array([default.names.index(sketch.labels["target"]) for sketch in sketches])

    def compare(encoder: Encoder, kind: str = "cropped") -> np.ndarray:
        return match(sketches, DATA / "images", encoder, bridge=kind).similarity.to_numpy()

    found = vary_default(default, [render_sketch(sketch) for sketch in sketches])
    found |= {f"--bridge {kind}": compare(Encoder("vgg16"), kind) for kind in ("plain", "centred")}
    if full:
        found["whole canvas, pool4"] = compare(Encoder("vgg16", "pool4"), "centred")
        found |= {f"--layer {name}": compare(Encoder("vgg16", name)) for name in OTHER_LAYERS}
        found |= {f"--model {name}": compare(Encoder(name)) for name in OTHER_BACKBONES}

    parts = {"choosing": ~held_out, "held_out": held_out, "all": slice(None)}
    top_1 = {
        name: {
            part: (values.argmax(axis=1) == targets)[rows].mean() for part, rows in parts.items()
        }
        for name, values in found.items()
    }
    record("match_full" if full else "match", top_1=top_1)


if __name__ == "__main__":
    main()
