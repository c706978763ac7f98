"""False findings of `dynamics` in 1,000 studies of study 1's drawings, with no true trend."""

import sys
from itertools import product

from experiments.study.messages import load_messages
from tests.dynamics.calibration import (
    DESIGNS,
    RealStudy,
    band_misses,
    false_conventions,
    false_differences,
    false_stroke_models,
    false_trends,
)
from vision import Encoder

from .measuring import SHARED_DATA, record

N_STUDIES = 1000
SIZES = (16, 65)
LIMIT = 0.065
COUNTS = {
    false_trends: N_STUDIES,
    false_conventions: N_STUDIES,
    false_differences: 300,  # of four tests each
    false_stroke_models: N_STUDIES,
}


def main() -> None:
    messages = load_messages(SHARED_DATA / "study1" / "svg", Encoder("vgg16"), repeated=True)
    study, figures = RealStudy(messages.embed()), {}
    for count, n_studies in COUNTS.items():
        for size, design in product(SIZES, DESIGNS):
            name = f"{count.__name__}, {size} pairs, {design}"
            figures[name] = count(study, size, design, n_studies)
            print(name, figures[name], file=sys.stderr, flush=True)
    figures |= {f"band_misses, {size} pairs": band_misses(study, size, N_STUDIES) for size in SIZES}
    record("calibration", **figures)
    if over := [name for name, shares in figures.items() if max(shares.values()) > LIMIT]:
        sys.exit(f"Over {LIMIT:.1%}: {'; '.join(over)}")


if __name__ == "__main__":
    main()
