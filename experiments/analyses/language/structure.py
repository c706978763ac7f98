"""How descriptions shorten: length, replies, feedback, and which parts of them go."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array

from experiments.stats.bootstrap import SHARE, SIZE
from experiments.stats.permutation import (
    Scores,
    Verdict,
    chunk_sizes,
    flipped_effects,
    null_band,
    scramble,
)

from .corpus import Corpus, UnsupportedError
from .result import Chance, Model, Result, against_null, centre_twice, sum_by

TOP_NGRAMS = 15
OPEN_CLASSES = ("NOUN", "PROPN", "VERB", "ADJ", "ADV")
CLOSED_CLASSES = ("DET", "PRON", "ADP", "AUX", "CCONJ", "SCONJ", "PART")


def measure_length(corpus: Corpus, chance: Chance) -> Result:
    """Words by repetition, and their change from the first repetition to the last."""
    said = corpus.size > 0
    given = corpus.trials.get("given_repetition", corpus.trials["repetition"]).to_numpy()
    table = chance.curve(corpus.size[said], given[said], corpus.game[said], SIZE)
    values = {"repetition": table["repetition"].tolist(), "mean": table["mean"].tolist()}
    if "stage" in corpus.trials:
        stages = corpus.trials[said].groupby("stage").groups
        curves = {
            stage: chance.curve(corpus.size[rows], given[rows], corpus.game[rows], SIZE)
            for stage, rows in stages.items()
        }
        table = pd.concat(curves, names=["stage"]).reset_index("stage").reset_index(drop=True)
    try:
        return _from_first_to_last(Result(values, table), corpus.size, said, corpus, chance)
    except UnsupportedError as error:
        return Result(values | {"untested": str(error)}, table)


def measure_replies(corpus: Corpus, chance: Chance) -> Result:
    """The share of trials, and of games, in which a receiver wrote."""
    if "replied" not in corpus.trials:
        raise UnsupportedError("the input holds no messages from receivers")
    rows = corpus.trials[["pair", "target", "repetition", "replied"]].astype({"replied": int})
    replied = rows["replied"].to_numpy()
    if not replied.any():
        raise UnsupportedError("no receiver wrote anything")
    table = chance.curve(replied == 1, corpus.repetition, corpus.game, SHARE)
    by_game = rows.groupby(["repetition", "pair"])["replied"].max()
    table["games"] = by_game.groupby("repetition").mean().to_numpy()
    values = table[["repetition", "mean", "games"]].rename(columns={"mean": "trials"})
    random = {"pair": "1 + repetition", "target": "1"}
    model = Model(rows, "repetition", "replied ~ repetition", random, "binomial")
    result = Result({str(k): v.tolist() for k, v in values.items()}, table, model=model)
    return _from_first_to_last(result, replied, np.ones(len(rows), bool), corpus, chance)


def _from_first_to_last(
    result: Result, value: np.ndarray, keep: np.ndarray, corpus: Corpus, chance: Chance
) -> Result:
    first, last = corpus.weigh_ends(keep)
    ends = {"first": value @ first / first.sum(), "last": value @ last / last.sum()}
    test = chance.test(corpus.game, value * (last - first), first)
    return Result(result.values | ends, result.table, test, result.model)


def measure_feedback(corpus: Corpus, chance: Chance) -> Result:
    """Whether a sender's next description of a target is longer after an error."""
    trials = corpus.trials
    if "correct" not in trials or trials["correct"].isna().all():
        raise UnsupportedError("the input has no outcomes")
    informed = trials["informed"].to_numpy() if "informed" in trials else np.ones(len(trials), bool)
    if not informed.any():
        raise UnsupportedError("the senders were not told the outcomes")
    earlier, later = corpus.successions()
    correct = trials["correct"].to_numpy(float)
    keep = informed[earlier] & ~np.isnan(correct[earlier])
    earlier, later = earlier[keep], later[keep]
    if len(set(correct[earlier])) < 2:
        raise UnsupportedError("it needs second descriptions after both right and wrong answers")
    ratio, error = corpus.size[later] / corpus.size[earlier], 1 - correct[earlier]
    game, repetition = corpus.game[later], corpus.repetition[later]
    test = _test_feedback(corpus, chance, earlier, later, error)
    outcomes = {"error": error > 0, "correct": error == 0}
    curves = {
        name: chance.curve(np.log(ratio[rows]), repetition[rows], game[rows])
        for name, rows in outcomes.items()
        if rows.any()
    }
    table = pd.concat(curves, names=["after"]).reset_index("after").reset_index(drop=True)
    table[["mean", "low", "high"]] = np.exp(table[["mean", "low", "high"]].clip(upper=20))
    rows = pd.DataFrame({"change": ratio - 1, "correct": 1 - 2 * error, "pair": game})
    rows["repetition"] = repetition - repetition.mean()
    fixed = "change ~ correct" + " + repetition" * (len(set(repetition)) > 1)
    values = {f"after_{name}": int(rows.sum()) for name, rows in outcomes.items()}
    return Result(values, table, test, Model(rows, "correct", fixed, {"pair": "1 + correct"}))


def _test_feedback(
    corpus: Corpus, chance: Chance, earlier: np.ndarray, later: np.ndarray, error: np.ndarray
) -> Verdict | None:
    """The weaker of two tests of the log ratio: as it is, and net of the earlier length.

    The first errs if a description that happens to be short causes errors, since the next is longer
    anyway. The second errs if a target that a game finds hard has more errors and more words.
    """
    # Errors come early and on hard targets, so only like turns are compared.
    turn = corpus.number("pair", "sender", "stage", "repetition")[earlier]
    peers = corpus.number("target", "repetition")[earlier]
    peers = np.where(np.bincount(peers)[peers] > 1, peers + 1, 0)
    before, after = np.log(corpus.size[[earlier, later]])
    so_far = pd.Series(before).groupby(corpus.series[earlier])
    usual = so_far.cumsum() / (1 + so_far.cumcount())
    rest = centre_twice(np.c_[error, after - before, before, usual], peers, turn).round(6)
    net = (rest - rest[:, 2:] @ np.linalg.lstsq(rest[:, 2:], rest)[0]).round(6)
    one, other = (chance.test(corpus.game[later], x * y, x**2) for x, y, *_ in (rest.T, net.T))
    if one is None or other is None:
        return None
    weaker = min(one, other, key=lambda test: abs(test.estimate))
    p = max(one.p, other.p) if one.estimate * other.estimate > 0 else 1.0
    return replace(weaker, low=min(one.low, other.low), high=max(one.high, other.high), p=p)


def measure_parts_of_speech(corpus: Corpus, chance: Chance) -> Result:
    """Each tag's share by repetition and its reduction. The test is of closed against open."""
    corpus.need_parse()
    codes, tags = pd.factorize(corpus.words["pos"], sort=True)
    counts = csr_array(
        (np.ones(len(codes)), (corpus.message, codes)), shape=(len(corpus.trials), len(tags))
    ).toarray()
    first, last = (
        sum_by(corpus.game, counts * end[:, None]) for end in corpus.weigh_ends(corpus.size > 0)
    )
    playing = first.any(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        reduction = np.where(first.any(axis=0), 1 - last.sum(axis=0) / first.sum(axis=0), np.nan)
        scores = Scores((first - last)[playing], first[playing])
        halves = flipped_effects(scores, chance.permutations, chance.rng)
    table = pd.DataFrame({"tag": tags, "first": first.sum(axis=0), "last": last.sum(axis=0)})
    table["reduction"] = reduction
    table[["low", "high"]] = [null_band(column) for column in halves.T]
    totals = pd.DataFrame(counts).groupby(corpus.repetition).sum()
    shares = totals.div(totals.sum(axis=1), axis=0).dropna().T.add_prefix("share_")
    table = table.join(shares).sort_values("reduction", ascending=False, ignore_index=True)

    # If classes do not matter, a description's last words are closed as often as its first were.
    classes = np.array([tags.isin(CLOSED_CLASSES), tags.isin(OPEN_CLASSES)], float).T
    (closed_first, open_first), (closed_last, open_last) = (first @ classes).T, (last @ classes).T
    before, after = closed_first + open_first, closed_last + open_last
    weight = before * after / (before + after).clip(1e-9)
    change = closed_last / after.clip(1e-9) - closed_first / before.clip(1e-9)
    values: dict[str, object] = {
        name: float(1 - end.sum() / start.sum()) if start.any() else None
        for name, start, end in [
            ("closed", closed_first, closed_last),
            ("open", open_first, open_last),
        ]
    }
    return Result(values, table, chance.test(np.arange(corpus.n_games), weight * change, weight))


def count_ngrams(corpus: Corpus, chance: Chance) -> Result:
    """The runs of one, two and three lemmas whose counts fall most."""
    ends = corpus.weigh_ends(corpus.size > 0).T[corpus.message]
    used = ends.any(axis=1)
    lemmas, message = corpus.words["lemma"].to_numpy(object)[used], corpus.message[used]
    counts, runs, tables = pd.DataFrame(ends[used], columns=["first", "last"]), lemmas, []
    for n in (1, 2, 3):
        runs = runs if n == 1 else runs[:-1] + " " + lemmas[n - 1 :]
        whole = np.flatnonzero(message[: len(runs)] == message[n - 1 :])
        found = counts.iloc[whole].groupby(runs[whole]).sum().round().astype(int)
        found = found.assign(dropped=found["first"] - found["last"]).query("dropped > 0")
        top = found.nlargest(TOP_NGRAMS, "dropped").rename_axis("words").reset_index()
        tables.append(top.assign(n=n)[["n", *top.columns]])
    if tables[0].empty:
        raise UnsupportedError("no word became rarer")
    values = {str(n): top["words"].tolist() for n, top in enumerate(tables, 1)}
    return Result(values, pd.concat([top for top in tables if len(top)], ignore_index=True))


class Parses:
    """The dependency trees of some descriptions. Each one's sentences hang from one root.

    message, head : for each word in order, its description's code, and its head's position in it
    """

    def __init__(self, message: np.ndarray, head: np.ndarray) -> None:
        _, starts, self.message = np.unique(message, return_index=True, return_inverse=True)
        words = np.flatnonzero(head >= 0)
        heads = starts[self.message[words]] + head[words]
        step = csr_array((np.ones(len(words), np.float32), (heads, words)), (len(head),) * 2)
        self._below = reach = eye_array(len(head), dtype=np.float32, format="csr")
        while (reach := step @ reach).nnz:
            self._below = self._below + reach

    def mean_paths(self, chosen: np.ndarray) -> np.ndarray:
        """Each description's mean path between chosen words, from a mask (n_words, n_choices).

        The edge above a word is on the path from every chosen word below it to every other.
        """
        marks = chosen.astype(np.float32)
        count, below = sum_by(self.message, marks), self._below @ marks
        crossings = sum_by(self.message, below * (count[self.message] - below))
        return crossings.astype(float) / (count * (count - 1) / 2)


def measure_clustering(corpus: Corpus, chance: Chance) -> Result:
    """Whether the words that the next description drops lie close together in the parse."""
    corpus.need_parse()
    places, survives = corpus.follow_words(*corpus.successions())
    enough = np.bincount(corpus.message[places], ~survives)[corpus.message[places]] >= 2
    if not enough.any():
        raise UnsupportedError("no description loses two words")
    places, dropped = places[enough], ~survives[enough]
    parses = Parses(corpus.message[places], corpus.words["head"].to_numpy()[places])
    # Two words taken at random are as far apart as any two, however many others are taken.
    observed, expected = parses.mean_paths(np.c_[dropped, np.ones_like(dropped)]).T
    null = [
        parses.mean_paths(dropped[scramble(parses.message, count, chance.rng).T]).mean(axis=0)
        for count in chunk_sizes(chance.permutations, len(places))
    ]
    described = np.unique(corpus.message[places])
    table = corpus.trials.loc[described, ["pair", "target", "repetition"]].reset_index(drop=True)
    values = {"mean_path": observed.mean(), "expected": expected.mean(), "n": len(described)}
    return Result(
        values | against_null(observed.mean(), np.concatenate(null)),
        table.assign(mean_path=observed, expected=expected),
        chance.test(corpus.game[described], observed - expected, np.ones(len(described))),
    )
