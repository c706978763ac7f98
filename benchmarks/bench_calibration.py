"""False findings of `dynamics` in 1,000 studies of study 1's drawings, with no true trend."""

import sys
from itertools import product

from experiments.study.messages import load_messages
from tests.dynamics.calibration import (
    DESIGNS,
    RealStudy,
    band_misses,
    false_conventions,
    false_stroke_models,
    false_trends,
)
from vision import Encoder

from .measuring import SHARED_DATA, record

N_STUDIES = 1000
SIZES = (16, 65)
LIMIT = 0.065


def main() -> None:
    messages = load_messages(SHARED_DATA / "study1" / "svg", Encoder("vgg16"), repeated=True)
    study, figures = RealStudy(messages.embed()), {}
    for count in (false_trends, false_conventions, false_stroke_models):
        for size, design in product(SIZES, DESIGNS):
            name = f"{count.__name__}, {size} pairs, {design}"
            figures[name] = count(study, size, design, N_STUDIES)
            print(name, figures[name], file=sys.stderr, flush=True)
    figures |= {f"band_misses, {size} pairs": band_misses(study, size, N_STUDIES) for size in SIZES}
    record("calibration", **figures)
    if over := [name for name, shares in figures.items() if max(shares.values()) > LIMIT]:
        sys.exit(f"Over {LIMIT:.1%}: {'; '.join(over)}")


if __name__ == "__main__":
    main()
