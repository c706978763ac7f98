"""How often the tests find a trend in real messages whose trend has been destroyed."""

from copy import copy

import numpy as np
import pandas as pd

from experiments.analyses.dynamics.partners import relate_players, score_partners
from experiments.analyses.dynamics.trends import Comparisons
from experiments.stats.bootstrap import Measure, bootstrap_curve
from experiments.stats.mixed import fit
from experiments.stats.permutation import difference_test, flip_test, scramble
from experiments.stats.trends import SIMILARITY_TESTS, Series
from experiments.study.messages import load_messages
from experiments.study.series import place_in_series

PERMUTATIONS = 1000
# Which drawings stay, given their pair's place in the sample and their repetition.
DESIGNS = {
    "complete": lambda place, step, rng: step >= 0,
    "dropouts": lambda place, step, rng: step <= rng.integers(1, 12, place.max() + 1)[place],
    "half stop early": lambda place, step, rng: (place % 2 == 0) | (step <= 3),
    "a quarter missing": lambda place, step, rng: rng.random(len(step)) > 0.25,
}


class RealStudy:
    """Repeated messages, in a few coordinates that keep each target's similarities.

    Descriptions' numbers of words go by the name `strokes` here.
    """

    def __init__(self, messages):
        features, medium = messages.embed(), messages.medium
        labels = place_in_series(features.labels)
        self.labels = labels.filter(
            ["pair", "target", "repetition", "stage_number", "players", "sender"]
        )
        self.strokes = labels[medium.size_label].to_numpy(float)
        self.game, self.series = pd.factorize(labels["pair"])[0], labels["series"].to_numpy()
        targets = labels.groupby("target").indices.values()
        width = min(max(map(len, targets)), features.matrix.shape[1])
        self.vectors = np.zeros((len(features), width), np.float32)
        for rows in targets:
            few = np.linalg.qr(medium.normalise(features.matrix[rows]).T, "r").T
            self.vectors[rows, : few.shape[1]] = few

    @classmethod
    def read(cls, source, encoder=None):
        return cls(load_messages(source, encoder, repeated=True))

    def sample(self, n_pairs, design, rng, cells=None):
        """A study of these drawings, scrambled within `cells`, and its numbers of strokes."""
        place = rng.permutation(self.game.max() + 1)[self.game]
        keep = (place < n_pairs) & DESIGNS[design](place, self.labels["repetition"].to_numpy(), rng)
        order = np.flatnonzero(keep) if cells is None else scramble(cells, 1, rng)[0][keep]
        labels = self.labels[keep].assign(strokes=self.strokes[order], place=place[keep])
        series = Series(labels, self.series[keep], self.vectors[order], lambda unit: unit)
        return series, series.labels["strokes"].to_numpy()


def score(series, strokes, keep):
    return {"strokes": series.value_scores(strokes, keep), **series.similarity_scores(keep)}


def false_trends(study, n_pairs, design, n_studies):
    """The share with p < .05, once each series' order is shuffled."""
    rng, rows = np.random.default_rng([n_pairs, len(design)]), []
    for _ in range(n_studies):
        series, strokes = study.sample(n_pairs, design, rng, study.series)
        scores = score(series, strokes, np.ones(len(strokes), bool))
        rows.append({name: flip_test(s, PERMUTATIONS, rng).p < 0.05 for name, s in scores.items()})
    return pd.DataFrame(rows).mean().to_dict()


def false_differences(study, n_pairs, design, n_studies):
    """The same for `by`, over the four tests. Where half stop early, they are one level."""
    rng, p = np.random.default_rng([n_pairs, len(design)]), []
    for _ in range(n_studies):
        series, strokes = study.sample(n_pairs, design, rng, study.series)
        even = series.labels["place"].to_numpy() % 2 == 0
        one, other = (score(series, strokes, keep) for keep in (even, ~even))
        p += [difference_test(one[name], other[name], PERMUTATIONS, rng).p for name in one]
    return {"by": np.mean(np.array(p) < 0.05)}


def false_paired_differences(study, n_pairs, design, n_studies):
    """The same, trends and all, with half of each game's targets given to a level at random.

    In `mixed`, half of the games have one level only.
    """
    rng, rows = np.random.default_rng([n_pairs, len(design)]), []
    for _ in range(n_studies):
        series, strokes = study.sample(n_pairs, design, rng)
        lots = rng.random((len(series.games), series.target.max() + 1))[series.game, series.target]
        within = (lots < pd.Series(lots).groupby(series.game).transform("median")).to_numpy()
        place = series.labels["place"].to_numpy() % 4
        for kind, level in {"within": within, "mixed": np.where(place < 2, place, within)}.items():
            one, other = (score(series, strokes, level == side) for side in (0, 1))
            p = [difference_test(one[name], other[name], 399, rng).p for name in one]
            rows.append({kind: np.mean(np.array(p) < 0.05)})
    return pd.DataFrame(rows).mean().to_dict()


def false_partners(study, n_pairs, design, n_studies):
    """The same, once each player's messages of a stage are dealt to a like seat in any game."""
    rng, rows, labels = np.random.default_rng(n_pairs), [], study.labels
    by_seat = labels.groupby(["pair", "stage_number", "sender"])
    seats = labels.assign(
        targets=labels.groupby("pair")["target"].transform("min"),
        turn=by_seat["repetition"].transform("min") % 2,
    ).iloc[np.unique(seat := by_seat.ngroup().to_numpy(), return_index=True)[1]]
    cells = seats.groupby(["targets", "stage_number", "turn"]).ngroup().to_numpy()
    dealt, names = copy(study), ["pair", "players", "sender"]
    for order in scramble(cells, n_studies, rng):
        dealt.labels = labels.assign(
            **{name: seats[name].to_numpy()[order][seat] for name in names}
        )
        dealt.game = pd.factorize(dealt.labels["pair"])[0]
        dealt.series = dealt.labels.groupby(["target", "pair", "players"]).ngroup().to_numpy()
        scores = score_partners(relate_players(dealt.sample(n_pairs, design, rng)[0]))
        rows.append({name: flip_test(s, PERMUTATIONS, rng).p < 0.05 for name, s in scores.items()})
    return pd.DataFrame(rows).mean().to_dict()


def false_stroke_models(study, n_pairs, design, n_studies):
    """The same for the p of the published stroke model."""
    rng, formula = np.random.default_rng(n_pairs), "strokes ~ repetition + (1 + repetition | pair)"
    samples = (study.sample(n_pairs, design, rng, study.series)[0] for _ in range(n_studies))
    p = [fit(sample.labels, formula).effect("repetition")["p"] for sample in samples]
    return {"stroke model": np.mean(np.array(p) < 0.05)}


def false_conventions(study, n_pairs, design, n_studies):
    """The same, once drawings are dealt to other pairs: trends that all pairs share remain."""
    rng, rows = np.random.default_rng([n_pairs, len(design)]), []
    cells = study.labels.groupby(["target", "repetition"]).ngroup().to_numpy()
    for _ in range(n_studies):
        series, strokes = study.sample(n_pairs, design, rng, cells)
        scores = series.similarity_scores(np.ones(len(strokes), bool))
        rows.append(
            {n: flip_test(scores[n], PERMUTATIONS, rng).p < 0.05 for n in SIMILARITY_TESTS[:2]}
        )
    return pd.DataFrame(rows).mean().to_dict()


def band_misses(study, n_pairs, n_studies):
    """How often a curve's band misses the whole study's mean, for pairs drawn with replacement."""
    rng, total = np.random.default_rng(n_pairs), study.game.max() + 1
    series, strokes = study.sample(total, "complete", rng)
    everyone = np.arange(len(strokes))
    measures = {"strokes": (strokes, everyone, everyone)}
    for name in SIMILARITY_TESTS:
        test = Comparisons.of(name, series)
        measures[name] = (test.rows["similarity"].to_numpy(), test.first, test.second)
    misses = dict.fromkeys(measures, 0.0)
    for name, (values, first, second) in measures.items():
        for step in rng.choice(np.unique(series.step[second]), n_studies):
            rows, drawn = series.step[second] == step, rng.integers(total, size=n_pairs)
            one, other = (series.game[end[rows], None] == drawn for end in (first, second))
            if name == "divergence":
                some = np.flatnonzero(one.any(axis=1) & other.any(axis=1))
                row, *games = np.nonzero(one[some, :, None] & other[some, None, :])
                row = some[row]
            else:
                row, *games = np.nonzero(one)
            measure = Measure(values[rows][row], np.zeros(len(row)), *games)
            band = bootstrap_curve(measure, rng).iloc[0]
            misses[name] += (not band["low"] <= values[rows].mean() <= band["high"]) / n_studies
    return misses
