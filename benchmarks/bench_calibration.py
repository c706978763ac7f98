"""False findings of `dynamics` in studies of real messages, with the effect destroyed.

`--games` runs only the counts for text, partners and conditions within games.
"""

import sys
from functools import cache
from itertools import product

from tests.dynamics.calibration import (
    DESIGNS,
    RealStudy,
    band_misses,
    false_conventions,
    false_differences,
    false_paired_differences,
    false_partners,
    false_stroke_models,
    false_trends,
)
from vision import Encoder

from .measuring import SHARED_DATA, record

N_STUDIES = 1000
SIZES = (16, 65)
LIMITS = {N_STUDIES: 0.065, 300: 0.08}
COUNTS = {
    false_trends: N_STUDIES,
    false_conventions: N_STUDIES,
    false_differences: 300,  # of four tests each
    false_stroke_models: N_STUDIES,
}
CUED, NETWORKS = "refbank/hawkins2020_characterizing_cued", "refbank/hawkins2023_frompartners"
DRAWINGS = "study1/svg"
GAMES = [
    (NETWORKS, false_partners, 23),
    (NETWORKS, false_trends, 23),
    (DRAWINGS, false_paired_differences, 16),
    (CUED, false_trends, 16),
]


@cache
def read(source: str) -> RealStudy:
    return RealStudy.read(SHARED_DATA / source, Encoder("vgg16") if source == DRAWINGS else None)


def main() -> None:
    runs = [(*run, "complete", 300) for run in GAMES]
    figures, over = {}, []
    if "--games" not in sys.argv:
        runs += [(DRAWINGS, *run, COUNTS[run[0]]) for run in product(COUNTS, SIZES, DESIGNS)]
        for size in SIZES:
            figures[f"band_misses, {size} games"] = band_misses(read(DRAWINGS), size, N_STUDIES)
        over = [
            name for name, shares in figures.items() if max(shares.values()) > LIMITS[N_STUDIES]
        ]
    for source, count, size, design, n_studies in runs:
        name = f"{source}, {count.__name__}, {size} games, {design}"
        figures[name] = count(read(source), size, design, n_studies)
        print(name, figures[name], file=sys.stderr, flush=True)
        over += [name] * (max(figures[name].values()) > LIMITS[n_studies])
    record("calibration", **figures)
    if over:
        sys.exit(f"Too many false findings: {'; '.join(over)}")


if __name__ == "__main__":
    main()
