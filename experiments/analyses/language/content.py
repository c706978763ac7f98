"""Which words become the convention: distinctiveness, entropy and separation.

The published nulls of entropy and separation are also rejected by senders who only differ in
style. So each test asks what a game's words for a target have beyond the target's usual words and
the sender's usual words.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit, xlogy

from experiments.stats.bootstrap import SHARE
from experiments.stats.permutation import Verdict, chunk_sizes, scramble

from .corpus import Corpus, UnsupportedError
from .result import Chance, Model, Result, against_null, centre, centre_twice, sum_by

_SPREADS = {1: "1", 2: "2", 3: "3 to 5", 6: "6 or more"}
_BUCKETS = 512  # lemmas share this many columns, so that memory does not grow with the vocabulary
_GAMES_A_BLOCK = 128  # labels are shuffled among this many, so that cost grows with the rows


def list_first_words(corpus: Corpus) -> pd.DataFrame:
    """Each lemma of each first description, whether it `survived`, and its sender's `n_targets`."""
    places, survived = corpus.follow_words(*corpus.firsts_and_lasts())
    message = corpus.message[places]
    rows = pd.DataFrame({"message": message, "lemma": corpus.lemma[places]}).assign(
        survived=survived.astype(int),
        pair=corpus.game[message],
        target=corpus.number("target")[message],
        sender=corpus.number("pair", "sender", "stage")[message],
    )
    rows = rows.drop_duplicates(["message", "lemma"], ignore_index=True)
    return rows.assign(n_targets=rows.groupby(["sender", "lemma"])["target"].transform("nunique"))


def measure_distinctiveness(corpus: Corpus, chance: Chance) -> Result:
    """Whether words that a sender first used for fewer targets survive to the last description."""
    rows = list_first_words(corpus)
    if rows["n_targets"].nunique() < 2:
        raise UnsupportedError("no word was first used for more targets than another")
    bounds = np.array(list(_SPREADS))
    spread = bounds[np.searchsorted(bounds, rows["n_targets"], "right") - 1]
    table = chance.curve(rows["survived"].to_numpy(bool), spread, rows["pair"].to_numpy(), SHARE)
    table.insert(0, "targets", table.pop("repetition").map(_SPREADS))
    values, test = compare_draws(rows, chance)
    values["survival"] = dict(zip(table["targets"], table["mean"], strict=True))
    values["final_words_in_first"] = corpus.follow_words(*corpus.firsts_and_lasts()[::-1])[1].mean()
    random = dict.fromkeys(["pair", "target"], "1 + n_targets")
    return Result(
        values, table, test, Model(rows, "n_targets", "survived ~ n_targets", random, "binomial")
    )


def compare_draws(rows: pd.DataFrame, chance: Chance) -> tuple[dict[str, object], Verdict | None]:
    """The survival of one word a description: drawn from its most distinctive, or from them all."""
    descriptions = rows.groupby("message")
    rarest = rows[rows["n_targets"] == descriptions["n_targets"].transform("min")]
    uniform = descriptions["survived"].mean().to_numpy()
    distinctive = rarest.groupby("message")["survived"].mean().to_numpy()

    def draw(odds: np.ndarray) -> np.ndarray:
        sizes = chunk_sizes(chance.permutations, len(odds))
        return np.concatenate([(chance.rng.random((n, len(odds))) < odds).mean(1) for n in sizes])

    values = {"uniform": uniform.mean(), "distinctive": distinctive.mean()}
    values |= {"distinctive_draws": np.percentile(draw(distinctive), [2.5, 97.5]).tolist()}
    values |= against_null(distinctive.mean(), draw(uniform))
    game = descriptions["pair"].first().to_numpy()
    return values, chance.test(game, distinctive - uniform, np.ones(len(game)))


class _Layout:
    """Codes of the kept descriptions whose target another game describes too.

    unit : a game's target; `game_of` and `target_of` have a value for each unit
    peers, turn : a target's descriptions at one repetition, and a sender's
    series : a sender's descriptions of a target
    """

    def __init__(self, corpus: Corpus, keep: np.ndarray) -> None:
        corpus.need_targets()
        kept = corpus.trials[keep]
        shared = kept.groupby("target")["pair"].transform("nunique") > 1
        if not shared.any():
            raise UnsupportedError("no two games describe the same target")
        repeated = kept[shared].duplicated(["pair", "target"]).groupby(kept["target"]).any()
        self.rows = kept.index[shared & kept["target"].isin(repeated.index[repeated])].to_numpy()
        if not len(self.rows):
            raise UnsupportedError("no game describes a target twice")

        def number(*labels: str) -> np.ndarray:
            return np.unique(corpus.number(*labels)[self.rows], return_inverse=True)[1]

        self.unit, self.game, self.target = (
            number("target", "pair"),
            number("pair"),
            number("target"),
        )
        self.moment = number("target", "pair", "stage", "repetition")
        self.peers = number("target", "stage", "repetition")
        self.series = number("pair", "sender", "target")
        self.turn = number("pair", "sender", "stage", "repetition")
        firsts = np.unique(self.unit, return_index=True)[1]
        self.game_of, self.target_of = self.game[firsts], self.target[firsts]
        self.targets = np.unique(corpus.trials["target"].to_numpy()[self.rows])


def measure_entropy(corpus: Corpus, chance: Chance) -> Result:
    """The entropy of a game's lemmas for a target, in nats, without stop words."""
    counted = ~corpus.words["stop"].to_numpy()
    layout = _Layout(corpus, np.bincount(corpus.message, counted, len(corpus.trials)) > 0)
    counted &= np.isin(corpus.message, layout.rows)
    message, lemma = np.searchsorted(layout.rows, corpus.message[counted]), corpus.lemma[counted]
    width, n_units = lemma.max() + 1, len(layout.game_of)

    def entropies(order: np.ndarray) -> np.ndarray:
        """Each unit's entropy, with description i moved to the place of order[i]."""
        keys, counts = np.unique(layout.unit[order][message] * width + lemma, return_counts=True)
        total = np.bincount(keys // width, counts, n_units)
        return np.log(total) - np.bincount(keys // width, xlogy(counts, counts), n_units) / total

    def by_target(values: np.ndarray) -> np.ndarray:
        return np.bincount(layout.target_of, values) / np.bincount(layout.target_of)

    observed = by_target(entropies(np.arange(len(layout.rows))))
    sizes = chunk_sizes(chance.permutations, len(layout.rows))
    orders = (order for size in sizes for order in scramble(layout.peers, size, chance.rng))
    null = np.array([by_target(entropies(order)) for order in orders])
    tests = [against_null(*both) for both in zip(observed, null.T, strict=True)]
    table = pd.DataFrame({"target": layout.targets, "entropy": observed})
    table[["null_low", "null_high"]] = [test["null"] for test in tests]
    table["null_p"] = [test["null_p"] for test in tests]
    below = (table["null_p"] < 0.05) & (observed < null.mean(axis=0))
    values = {"mean": observed.mean(), **against_null(observed.mean(), null.mean(axis=1))}
    values |= {"targets": len(table), "targets_below_null": int(below.sum())}

    # Shannon's entropy is no sum of a target's part and a sender's, but the chance that two words
    # differ is. With random signs, lemmas that share a column add nothing to it on average.
    shares = np.zeros((len(layout.rows), min(width, _BUCKETS)), np.float32)
    signs = chance.rng.choice([-1, 1], width)
    np.add.at(shares, (message, lemma % _BUCKETS), signs[lemma] / np.bincount(message)[message])
    return Result(values, table, _test_own_names(shares, layout, chance, sign=-1))


def measure_separation(corpus: Corpus, chance: Chance) -> Result:
    """d′ of the cosines within games against those across games, averaged over targets."""
    if corpus.vectors is None:
        raise UnsupportedError("the descriptions have no vectors")
    layout = _Layout(corpus, ~np.isnan(corpus.vectors[:, 0]))
    vectors, n_games = corpus.vectors[layout.rows], layout.game.max() + 1
    rows, nulls, without = [], [], []
    for target, name in enumerate(layout.targets):
        mine = np.flatnonzero(layout.target == target)
        within, across, shuffled = _sum_cosines(vectors[mine], layout.game[mine], n_games, chance)
        inside, outside = within.sum(axis=0), across.sum(axis=0) / 2
        if np.isfinite(d_prime := _d_prime(inside, outside)):
            rows.append((name, inside[1] / inside[0], outside[1] / outside[0], float(d_prime)))
            nulls.append(_d_prime(shuffled, inside + outside - shuffled))
            without.append(_d_prime(inside - within, outside - across))
    if not rows:
        raise UnsupportedError("the similarities do not vary")
    table = pd.DataFrame(rows, columns=["target", "within", "across", "d_prime"])
    values = table.drop(columns="target").mean().to_dict()
    left_out, null = (pd.DataFrame(each).mean().to_numpy() for each in (without, nulls))
    margin = stdtrit(n_games - 1, 0.975) * np.sqrt((n_games - 1) * left_out.var())
    values |= {"low": values["d_prime"] - margin, "high": values["d_prime"] + margin}
    values |= against_null(values["d_prime"], np.nan_to_num(null))
    return Result(values, table, _test_own_names(vectors, layout, chance))


def _sum_cosines(
    vectors: np.ndarray, game: np.ndarray, n_games: int, chance: Chance
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The count, sum and sum of squares of one target's cosines.

    They are given within each game, (n_games, 3), from each game to all others, (n_games, 3), and
    within the games of each shuffle, (n_permutations, 3).
    """
    within, shuffled = np.zeros((n_games, 3)), np.zeros((chance.permutations, 3))
    block = np.unique(game, return_inverse=True)[1] // _GAMES_A_BLOCK
    for rows in (np.flatnonzero(block == number) for number in range(block.max() + 1)):
        cosines = vectors[rows] @ vectors[rows].T
        one, other = np.nonzero(np.triu(game[rows, None] == game[rows], 1))
        powers = cosines[one, other, None].astype(float) ** np.arange(3)
        np.add.at(within, game[rows[one]], powers)
        parts = []
        for count in chunk_sizes(chance.permutations, len(one) + len(rows)):
            orders = scramble(np.zeros(len(rows), int), count, chance.rng)
            drawn = cosines.take(orders[:, one] * len(rows) + orders[:, other]).astype(float)
            parts.append(np.c_[np.full(count, len(one)), drawn.sum(1), (drawn * drawn).sum(1)])
        shuffled += np.concatenate(parts)
    x = vectors.astype(float)
    squares = (x @ (x.T @ x) * x).sum(axis=1)
    to_all = np.c_[np.full(len(x), len(x)), x @ x.sum(axis=0), squares]
    across = -2 * within
    np.add.at(across, game, to_all - (x * x).sum(axis=1)[:, None] ** np.arange(3))
    return within, across, shuffled


def _d_prime(within: np.ndarray, across: np.ndarray) -> np.ndarray:
    """From the count, sum and sum of squares of each, along the last axis."""
    with np.errstate(invalid="ignore", divide="ignore"):
        (inside, inside_2), (outside, outside_2) = (s.T[1:] / s.T[0] for s in (within, across))
        variance = (inside_2 - inside**2 + outside_2 - outside**2) / 2
        return np.where(variance > 1e-6, (inside - outside) / np.sqrt(variance), np.nan)


def _test_own_names(
    vectors: np.ndarray, layout: _Layout, chance: Chance, sign: int = 1
) -> Verdict | None:
    """The product that a game's descriptions of a target share, net of target and sender."""
    # Games share the targets' estimated effects, so their scores rise and fall together.
    links = csr_array((np.ones(len(vectors)), (layout.peers, layout.turn)))
    n_effects = links.shape[0] - connected_components(links @ links.T)[0]
    n_free = len(vectors) - links.shape[1]
    if n_free == n_effects:
        return None
    n_peers = np.bincount(layout.peers)[layout.peers]
    n_in_turn = np.bincount(layout.turn, n_peers > 1)[layout.turn].clip(1)
    # Taking off a mean also takes off a share of the effect, which the weights put back.
    weight = np.sqrt((1 - 1 / n_peers) * (1 - 1 / n_in_turn))
    rest = centre_twice(vectors, layout.peers, layout.turn)
    # A wordy sender dilutes each target's usual words, and scaling a vector mixes the two. Neither
    # adds up, but both only give more or less of what is usual, which is no name of one's own.
    usual: list[np.ndarray] = []
    fitted = vectors - rest
    for part in (fitted, centre(fitted, layout.turn), centre(fitted, layout.peers)):
        mean = part - centre(part, layout.series)
        for earlier in usual:
            mean -= earlier * (earlier * mean).sum(axis=1, keepdims=True)
        usual.append(mean / np.linalg.norm(mean, axis=1, keepdims=True).clip(1e-4))
        rest -= usual[-1] * (usual[-1] * rest).sum(axis=1, keepdims=True)
    unit_of = layout.unit[np.unique(layout.moment, return_index=True)[1]]

    def products(values: np.ndarray) -> np.ndarray:
        """In each unit, the sum over all couples of descriptions from different repetitions."""
        at_once = (sum_by(layout.moment, values) ** 2).sum(axis=1)
        return (sum_by(layout.unit, values) ** 2).sum(axis=1) - np.bincount(unit_of, at_once)

    totals, weights = sign * products(rest).round(9), products(weight[:, None]).round(9)
    return chance.test(layout.game_of, totals, weights, n_free / (n_free - n_effects))
