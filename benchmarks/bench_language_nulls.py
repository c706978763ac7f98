"""False findings of `language` in studies of real descriptions, with each effect destroyed."""

import sys

from experiments.analyses.language.analysis import load_corpus
from tests.language.calibration import NULLS, false_findings

from .measuring import SHARED_DATA, record

STUDIES = {16: 400, 83: 100}  # by the number of games
LIMITS = {size: 0.05 + 3 * (0.05 * 0.95 / count) ** 0.5 for size, count in STUDIES.items()}


def main() -> None:
    corpus, figures = load_corpus(SHARED_DATA / "refbank/hawkins2020_characterizing_cued")[1], {}
    over = []
    for null in (name for name in NULLS if name.startswith(tuple(sys.argv[1:]) or "")):
        for size, count in STUDIES.items():
            figures[name := f"{null}, {size} games"] = false_findings(corpus, null, size, count)
            print(name, figures[name], file=sys.stderr, flush=True)
            over += [name] * (figures[name]["ours"] > LIMITS[size])
    record("language_nulls", studies=STUDIES, **figures)
    if over:
        sys.exit(f"Three standard errors over 5%: {'; '.join(over)}")


if __name__ == "__main__":
    main()
