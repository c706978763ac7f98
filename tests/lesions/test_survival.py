import numpy as np
import pandas as pd
import pytest

from benchmarks.bench_survival import NULLS, count_survival
from experiments.analyses.lesion import lesion
from experiments.analyses.lesion.survival import NotEstimable, fit_survival
from sketches import Labelling, Sketch, Stroke, render_sketch
from vision import Encoder

TARGETS = ("a", "b", "c")
N_PARTS = 3


def make_objects(rng):
    """Each object is three squiggles that all share, and three of its own, of like lengths."""

    def squiggle(column, row):
        angles = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.uniform(-1.9, 1.9, 5))
        points = np.cumsum(26 * np.stack([np.cos(angles), np.sin(angles)], axis=1), axis=0)
        return points - (points.min(0) + points.max(0)) / 2 + 65 + 85 * np.array([column, row])

    shared = [squiggle(n, n) for n in range(N_PARTS)]
    return {
        name: shared + [squiggle(n, (n + rng.integers(1, 3)) % 3) for n in range(N_PARTS)]
        for name in TARGETS
    }


def simulate(objects, keeps, rng):
    """Six pairs draw each object in a random order, and then again with half of its strokes."""
    for pair in range(6):
        for target in np.roll(TARGETS, pair)[:2].tolist():
            order = rng.permutation(2 * N_PARTS)
            kept = order[N_PARTS:] if keeps == "latest" else order[order >= N_PARTS]
            for repetition, parts in enumerate([order, kept]):
                shaky = [objects[target][n] + rng.normal(0, 2, (5, 2)) for n in parts]
                labels = {"pair": f"p{pair}", "target": target, "repetition": repetition}
                yield Sketch(f"p{pair}_{target}_{repetition}", map(Stroke, shaky), labels=labels)


def study(keeps, seed=0):
    rng = np.random.default_rng(seed)
    objects = make_objects(rng)
    pictures = {
        name: render_sketch(Sketch(name, [Stroke(part, 14) for part in parts])) // 2 + 128
        for name, parts in objects.items()
    }
    sketches = list(simulate(objects, keeps, rng))
    trials = pd.DataFrame({"sketch": [s.id for s in sketches], "context": "|".join(TARGETS)})
    return lesion(sketches, Encoder("vgg16", "fc6"), Labelling(trials=trials), objects=pictures)


@pytest.mark.parametrize(
    ("keeps", "cause", "other"),
    [("latest", "recency", "diagnosticity"), ("diagnostic", "diagnosticity", "recency")],
)
def test_simulated_sketchers_are_told_apart_by_what_they_keep(keeps, cause, other):
    result = study(keeps)
    survival = result.results()["survival"]
    assert survival[cause]["p"] < 0.01
    assert survival[cause]["b"] > 3 * abs(survival[other]["b"])
    assert survival[other]["p"] > 0.05
    assert result.provenance.settings["objects"]["layer"] == "pool4"
    assert "Diagnosticity:" in result.html()
    assert "games, entered" in result.html()  # a game may have more than two players
    assert "longer strokes" not in result.html()
    assert list(result.summary()["predictor"]) == ["recency", "diagnosticity"]


@pytest.mark.parametrize("against", ["object", "intact"])
def test_nothing_is_said_to_survive_without_a_later_drawing(against):
    rng = np.random.default_rng(0)
    objects = make_objects(rng)
    sketches = list(simulate(objects, "latest", rng))[:12:4]
    pictures = {n: render_sketch(Sketch(n, map(Stroke, parts))) for n, parts in objects.items()}
    result = lesion(sketches, Encoder("vgg16"), against=against, objects=pictures)
    assert fit_survival(result.strokes).model.n == 18
    assert result.results()["survival"] is None
    assert "matter more" not in result.html()


def strokes_table(rng, importance, n_pairs=12):
    rows = [
        (f"p{pair}_{drawing}", f"p{pair}", n, stroke / (n - 1) if n > 1 else np.nan)
        for pair in range(n_pairs)
        for drawing, n in enumerate(rng.integers(1, 8, 12))
        for stroke in range(n)
    ]
    table = pd.DataFrame(rows, columns=["id", "pair", "n", "recency"])
    # As in real drawings, strokes are longer where there are few, and where they come early.
    table["ink_length"] = 900 / table["n"] * np.exp(rng.normal(-table["recency"].fillna(0), 0.5))
    table["share"] = table["ink_length"] / table.groupby("id")["ink_length"].transform("sum")
    return table.assign(importance=importance(table) + rng.normal(0, 0.01, len(table)))


def test_an_effect_of_length_is_recovered_and_not_credited_to_recency():
    table = strokes_table(np.random.default_rng(0), lambda table: 0.4 * table["share"])
    survival = fit_survival(table).describe()
    spread = (table["share"] - 1 / table["n"])[table["n"] > 1].std()
    assert survival["ink_length"]["b"] == pytest.approx(0.4 * spread, rel=0.05)
    assert abs(survival["recency"]["b"]) < 0.002
    assert survival["diagnosticity"] is None
    assert survival["n"] == (table["n"] > 1).sum()


def test_differences_between_drawings_are_no_effect_of_strokes():
    table = strokes_table(np.random.default_rng(1), lambda table: 0.5 / table["n"])
    assert abs(fit_survival(table).describe()["ink_length"]["b"]) < 0.002


@pytest.mark.parametrize("length", [0.0, 100.0])
def test_a_predictor_that_never_varies_is_left_out(length):
    table = strokes_table(np.random.default_rng(2), lambda table: 0.1 * table["recency"].fillna(0))
    survival = fit_survival(table.assign(ink_length=length)).describe()
    assert survival["ink_length"] is None
    assert survival["recency"]["t"] > 10


@pytest.mark.parametrize("null", NULLS)
def test_with_the_effect_destroyed_few_studies_find_one(null):
    def uneven(table):
        """As in real drawings, pairs' slopes differ, and few strokes make for large values."""
        slope = table["pair"].map(lambda pair: int(pair[1:]) % 5 - 1) * 0.03
        return slope * table["recency"].fillna(0) + table["share"] * rng.gamma(2, 0.2, len(table))

    rng = np.random.default_rng(4)
    found = count_survival(strokes_table(rng, uneven, n_pairs=30), null, 10, 40, rng)
    assert found["recency"] + found["ink_length"] <= 8


def test_two_pairs_are_too_few():
    with pytest.raises(NotEstimable, match=r"needs 3 pairs.*has 2 pairs"):
        fit_survival(strokes_table(np.random.default_rng(3), lambda table: 0, n_pairs=2))
