"""The fine, coarse and mixed designs of Hawkins (2019), chapter 5.

Eight objects form a binary tree: siblings share `o // 2`, and shapes share `o // 4`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.reporting import plural
from plumbing import InputError, check_choice, check_count, whole_folder, write_table

from .design import check_size, number_names

N_OBJECTS = 8
CONTEXT = ["object1", "object2", "object3", "object4"]
TRIAL_TYPES = {"coarse": ["coarse"], "mixed": ["coarse", "fine"], "fine": ["fine"]}
DIRECTIONS = ("word_to_object", "object_to_word")
_SYLLABLES = [consonant + vowel for consonant in "ghklmnpw" for vowel in "aeiou"]


@dataclass(frozen=True, repr=False)
class WordGames:
    """The tables that `lexicon` reads. In a design, `word` and `choice` are still empty."""

    trials: pd.DataFrame
    vocabulary: pd.DataFrame
    post_test: pd.DataFrame | None = None

    def save(self, out: str | Path, *, overwrite: bool = False) -> Path:
        """Write trials.csv, vocabulary.csv and, if there is one, post_test.csv."""
        with whole_folder(out, "design lexicon", overwrite=overwrite) as folder:
            for name, table in vars(self).items():
                if table is not None:
                    write_table(table, folder / f"{name}.csv")
        return Path(out)

    def __repr__(self) -> str:
        games = self.trials.groupby("condition", sort=False)["game"].nunique()
        return (
            f"{'Simulated' if 'simulated' in self.trials else 'Design of'} word games:"
            f" {', '.join(f'{count:,} {condition}' for condition, count in games.items())};"
            f" {plural(self.trials['trial'].max(), 'trial')} and"
            f" {len(self.vocabulary) // games.sum()} words each"
        )


def design_word_games(
    pairs: int,
    *,
    conditions: Sequence[str] = tuple(TRIAL_TYPES),
    trials: int = 96,
    words: int = 16,
    rng: int | np.random.Generator = 0,
) -> WordGames:
    """Design word games, in which two players take turns to send one made-up word.

    pairs : how many games
    conditions : any of "coarse", "mixed" and "fine", which the games take in turn
    trials, words : how many each game has
    rng : the seed
    """
    conditions = [conditions] if isinstance(conditions, str) else list(conditions)
    for condition in conditions or [""]:
        check_choice("A condition", condition, TRIAL_TYPES)
    check_count("pairs", pairs, 1)
    check_count("trials", trials, 1)
    check_count("words", words, 2)
    check_size(pairs * trials)
    block = N_OBJECTS * max(len(TRIAL_TYPES[condition]) for condition in conditions)
    if trials % block:
        raise InputError(f"`trials=` must be a multiple of {block}, a block, not {trials}.")
    if words > len(_SYLLABLES):
        raise InputError(f"`words=` cannot be more than {len(_SYLLABLES)}, one for each syllable.")

    rng = np.random.default_rng(rng)
    distractors = {
        (kind, target): _valid_distractors(kind, target)
        for kind in ("coarse", "fine")
        for target in range(N_OBJECTS)
    }
    rows, contexts, vocabulary = [], [], []
    for number, game in enumerate(number_names("game", pairs)):
        condition = conditions[number % len(conditions)]
        halves = [rng.choice(_SYLLABLES, words, replace=False) for _ in range(2)]
        vocabulary += [(game, word) for word in np.char.add(*halves).tolist()]
        for index, (kind, target) in enumerate(islice(_order_trials(condition, rng), trials)):
            options = distractors[kind, target]
            contexts.append((target, *options[rng.integers(len(options))]))
            rows.append((game, condition, index + 1, index % 2, kind, "", target, ""))
    columns = ["game", "condition", "trial", "speaker", "trial_type", "word", "target", "choice"]
    table = pd.DataFrame(rows, columns=columns)
    table[CONTEXT] = rng.permuted(contexts, axis=1)
    return WordGames(table, pd.DataFrame(vocabulary, columns=["game", "word"]))


def _valid_distractors(kind: str, target: int) -> list[tuple[int, ...]]:
    def is_valid(others: tuple[int, ...]) -> bool:
        has_sibling = any(other // 2 == target // 2 for other in others)
        shares_shape = any(other // 4 == target // 4 for other in others)
        return has_sibling if kind == "fine" else shares_shape and not has_sibling

    candidates = [other for other in range(N_OBJECTS) if other != target]
    return list(filter(is_valid, combinations(candidates, len(CONTEXT) - 1)))


def _order_trials(condition: str, rng: np.random.Generator) -> Iterator[tuple[str, int]]:
    """Endless shuffled blocks of (trial type, target), in which no target follows itself."""
    block = [(kind, target) for kind in TRIAL_TYPES[condition] for target in range(N_OBJECTS)]
    previous = -1
    while True:
        shuffled = [block[index] for index in rng.permutation(len(block))]
        targets = [previous, *(target for _, target in shuffled)]
        if np.diff(targets).all():
            yield from shuffled
            previous = targets[-1]
