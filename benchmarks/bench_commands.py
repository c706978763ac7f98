"""Every command's time and memory, from a shell and inside a Python that is already running.

Nothing comes from the cache unless a case says so. Arguments choose the cases that start with them.
"""

import contextlib
import io
import shlex
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

from sketchcomm.cli.main import cli
from sketches import Sketch, Stroke, embed_sketches, write_ndjson
from vision import Encoder

from .measuring import SHARED_DATA, measure_command, record, seconds

_LONGEST_REPEATED_SECONDS = 15
_FRESH = "--model vgg16 --no-cache"
_TYPED = "data/refbank/hawkins2020_characterizing_cued"
_GROUPS = "data/refbank/hawkins2023_frompartners"

CASES = {
    "help": "--help",
    "demo": f"demo {_FRESH} --out demo",
    "info, one file": "info data/formats/quickdraw_raw/cat.ndjson",
    "info, study 1": "info data/study1/svg",
    "convert, study 1": "convert data/study1/svg --out study1.ndjson",
    "render, study 1": "render data/study1/svg --out png",
    "features, 6 sketches": f"features data/formats/quickdraw_raw {_FRESH} --out f.npz",
    "features, 200 dense drawings": f"features dense.ndjson {_FRESH} --out f.npz",
    "features, 200 photographs": f"features photographs {_FRESH} --out f.npz",
    "dynamics, study 1": f"dynamics data/study1/svg {_FRESH} --out dynamics",
    "dynamics, study 1 cached": "dynamics data/study1/svg --model vgg16 --out dynamics",
    "dynamics, study 1's features": "dynamics study1.npz --out dynamics",
    "dynamics, a quarter missing": "dynamics unbalanced.npz --out dynamics",
    "fit, divergence": "fit data/reference/divergence.csv 'similarity ~ poly(repetition, 2)"
    " + (1 + repetition | pair_of_pairs) + (1 + repetition | target)'",
    "stimuli, 35 seats": f"stimuli data/chairs {_FRESH} --out stimuli",
    "design game, 600 pairs": "design game demo/stimuli --pairs 600 --out design.csv",
    "design recognition, 240 viewers": "design recognition data/study1/trials.csv"
    " --yoked 120 --shuffled 120 --out recognition.csv",
    "observe, 240 viewers": "observe recognition.csv --sketches study1.npz --out viewers.csv",
    "behavior, study 1": "behavior data/study1/trials.csv --out behavior",
    "lesion, 6 sketches": f"lesion data/formats/quickdraw_raw --against intact {_FRESH} --out l",
    "match, 512 sketches": f"match data/objects/sketches --objects data/objects/images {_FRESH}"
    " --out match",
    "measure, study 1": "measure data/study1/svg --out measures.csv",
    "design game, 150 groups": "design game demo/stimuli --study network --games 150 --out n.csv",
    "behavior, 83 typed games": f"behavior {_TYPED} --out typed",
    "behavior, 23 groups": f"behavior {_GROUPS} --out groups",
    "language, 23 groups": f"language {_GROUPS} --no-cache --out language",
    "dynamics, 23 groups": f"dynamics {_GROUPS} --no-cache --out dynamics_groups",
    "lesion, 83 typed games": f"lesion {_TYPED} --no-cache --out words",
    "agents, 12 pairs": f"agents demo/design.csv --drawings demo/sketches.ndjson {_FRESH} --out a",
    **{
        f"simulate {model}": f"simulate {model} --out {model}"
        for model in ("coordination", "reduction", "partners", "implicature", "emergence")
    },
}


def make_inputs() -> None:
    rng = np.random.default_rng(0)
    Path("data").symlink_to(SHARED_DATA)
    study = embed_sketches(SHARED_DATA / "study1" / "svg", Encoder("vgg16"))
    study.save("study1.npz")
    study.take(rng.random(len(study)) > 0.25).save("unbalanced.npz")

    def scribble() -> Stroke:
        return Stroke(rng.uniform(20, 280, 2) + rng.normal(0, 6, (40, 2)).cumsum(axis=0), 2)

    dense = (Sketch(f"scribble{n}", tuple(scribble() for _ in range(80))) for n in range(200))
    write_ndjson(dense, "dense.ndjson")
    Path("photographs").mkdir()
    scenes = load_sample_images().images
    for n, (top, left) in enumerate(rng.integers(0, (100, 300), (200, 2))):
        crop = scenes[n % 2][top : top + 320, left : left + 320]
        Image.fromarray(crop).save(f"photographs/{n}.jpg")


def run_here(words: list[str]) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        cli(words, standalone_mode=False)


def main() -> None:
    figures = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make_inputs()
        for name, line in CASES.items():
            if name.startswith(tuple(sys.argv[1:]) or ""):
                words = shlex.split(line)
                cost = measure_command(*words)
                figures[name] = dict(vars(cost))
                if cost.seconds < _LONGEST_REPEATED_SECONDS:
                    figures[name] |= {"python_seconds": seconds(partial(run_here, words), 2)}
    record("commands", **figures)


if __name__ == "__main__":
    main()
