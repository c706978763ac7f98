"""1,000 permutations of the three similarity tests on study 1, beside lme4's `refit`.

Our time includes the rows, the model, every scramble and the test by pair. lme4's is its refits
alone, measured on a sample of the scrambles and scaled up; `--full` gives it all 1,000.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from experiments.analyses.dynamics.trends import Comparisons, refit_scrambles
from experiments.stats.mixed import MixedModel
from experiments.stats.permutation import flip_test
from experiments.stats.trends import SIMILARITY_TESTS, Series
from experiments.study.messages import load_messages
from experiments.study.series import number_series
from vision import Encoder, Features, standardize

from .measuring import SHARED_DATA, record, seconds

PERMUTATIONS = 1000
SAMPLE = 20


def arrange(features: Features) -> Series:
    return Series(features.labels, number_series(features.labels), features.matrix, standardize)


def permute_all(features: Features) -> None:
    series, rng = arrange(features), np.random.default_rng(0)
    for name, scores in series.similarity_scores(np.ones(len(features), bool)).items():
        flip_test(scores, PERMUTATIONS, rng)
        test = Comparisons.of(name, series)
        refit_scrambles(test, series, MixedModel(test.formula, test.rows), PERMUTATIONS, rng)


def refit_in_lme4(test: Comparisons, series: Series, count: int) -> dict[str, float]:
    """lme4's seconds for 1,000 refits, and how far its t values are from ours."""
    rows = test.rows
    orders = series.scrambled(test.name, count, np.random.default_rng(0))
    responses = np.array([series.similarity(test.first, test.second, o) for o in orders], float)
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/rows.csv", f"{folder}/responses"]
        rows.to_csv(files[0], index=False)
        responses.tofile(files[1])
        command = ["Rscript", str(Path(__file__).with_name("lme4_refits.R")), *files, test.formula]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    elapsed, *t = map(float, printed.split())
    gaps = np.abs(MixedModel(test.formula, rows).refit(responses).t[:, 1] - t)
    return {
        "seconds": elapsed * PERMUTATIONS / count,
        "median_t_difference": float(np.median(gaps)),
        "largest_t_difference": float(gaps.max()),
    }


def main() -> None:
    count = PERMUTATIONS if "--full" in sys.argv else SAMPLE
    features = load_messages(
        SHARED_DATA / "study1" / "svg", Encoder("vgg16"), repeated=True
    ).embed()
    ours = seconds(lambda: permute_all(features), repeats=3)
    series = arrange(features)
    lme4 = {n: refit_in_lme4(Comparisons.of(n, series), series, count) for n in SIMILARITY_TESTS}
    theirs = sum(figures["seconds"] for figures in lme4.values())
    record(
        "permutations",
        permutations=PERMUTATIONS,
        seconds=ours,
        lme4_seconds=theirs,
        lme4_refits_timed=count,
        ratio=theirs / ours,
        lme4=lme4,
    )


if __name__ == "__main__":
    main()
