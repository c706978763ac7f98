"""The models of Hawkins (2019, chapter 2) and of Smith, Goodman and Frank (2013)."""

import math
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from conventions import Agents, Course, Game, dirichlet_prior, entry_prior, meet_partners, row_prior
from plumbing import check_count, progress

from .runs import Run, listed_or_sampled, run_games, tabulate_rounds

MAX_SIDE = 30
WORDS = ("a1", "a2", "b1", "b2")
_TIE = 1e-9
_QUANTITIES = {"lexicon": "fit({0}, {1})", "listener": "L({1} | {0})", "speaker": "S({0} | {1})"}
_HEADLINES = [
    ("specificity", "listener", "glasses", "glasses only"),
    ("specificity", "listener", "hat", "both"),
    *(("horn", "listener", word, "common") for word in ("cheap", "costly")),
    *(("horn", "speaker", "cheap", referent) for referent in ("common", "rare")),
    *(
        (f"novel_word{stage}", view, "dax", "novel")
        for stage in ("", "_after_one", "_after_ten")
        for view in ("listener", "lexicon")
    ),
    *(("some", view, "some", "partial") for view in ("lexicon", "listener")),
]


@dataclass(frozen=True)
class Outcome:
    """What one model gives.

    rounds : a row for each round, whose column `curve` is the main one and holds `measure`
    runs : the repeated games that were played, if any
    meanings : in partners, (n_kinds_of_pooling, rounds, 2, 2) expected literal meanings
    results, tables : further fields of results.json, and further CSV files
    """

    rounds: pd.DataFrame
    curve: str
    measure: str
    runs: dict[str, Run] = field(default_factory=dict)
    meanings: np.ndarray = field(default_factory=lambda: np.empty(0))
    results: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


def coordination(
    rng: Generator,
    rounds: int = 7,
    alpha: float = 5.0,
    feedback: str = "choice",
    objects: int = 2,
    words: int = 2,
    games: int | None = None,
    particles: int | None = None,
) -> Outcome:
    """Words that mean nothing at first come to mean something."""
    game = _plain_game(objects, words, alpha)
    prior = partial(entry_prior, (0.01, 0.5, 0.99), game.shape, rng=rng)
    lexicons = listed_or_sampled(prior, particles)
    other = "target" if feedback == "choice" else "choice"
    runs = {kind: run_games(game, lexicons, kind, rounds, games, rng) for kind in (feedback, other)}
    columns = {"accuracy": feedback, f"accuracy_{other}_feedback": other}
    table = tabulate_rounds({name: (runs[kind], "accuracy") for name, kind in columns.items()})
    return Outcome(table, "accuracy", "accuracy", runs)


def reduction(
    rng: Generator,
    rounds: int = 7,
    alpha: float = 10.0,
    cost_weight: float = 1.0,
    feedback: str = "choice",
    games: int | None = None,
) -> Outcome:
    """Utterances shorten as a pair grows sure of its words."""
    utterances = [words for length in (1, 2) for words in combinations(WORDS, length)]
    parts = np.array([[word in utterance for word in WORDS] for utterance in utterances])
    names = [" ".join(utterance) for utterance in utterances]
    game = Game(["o1", "o2"], names, costs=parts.sum(1), alpha=alpha, cost_weight=cost_weight)
    fits, leaning = np.array([0.01, 0.25, 0.5, 0.75, 0.99]), [0.1, 0.15, 0.2, 0.25, 0.3]
    words = row_prior(np.stack([fits, 1 - fits], 1), [leaning] * 2 + [leaning[::-1]] * 2)
    run = run_games(game, lambda: words.combine(parts), feedback, rounds, games, rng, [1, 0])
    table = tabulate_rounds({"mean_length": (run, "cost"), "accuracy": (run, "accuracy")})
    use = table[["round"]].join(pd.DataFrame(run.course.signal_use, columns=names))
    return Outcome(
        table,
        "mean_length",
        "mean length",
        {feedback: run},
        results={"accuracy": table["accuracy"].tolist()},
        tables={"utterances": use},
    )


def partners(
    rng: Generator,
    rounds: int = 10,
    trials_per_partner: int = 3,
    community_sd: float = 1.0,
    partner_sd: float = 1.0,
) -> Outcome:
    """What carries over from one partner to the next."""
    check_count("rounds", rounds, 1, 1000)
    with progress(None, "Meeting partners", total=3 * rounds, unit="rounds") as bar:
        meet = partial(
            meet_partners, trials=rounds, trials_per_partner=trials_per_partner, progress=bar.update
        )
        partly, total_sd = meet(community_sd, partner_sd), math.hypot(community_sd, partner_sd)
        meanings = np.stack([partly, meet(total_sd, 0), meet(0, total_sd)])
    numbers = np.arange(rounds)
    table = pd.DataFrame({"round": numbers + 1, "partner": numbers // trials_per_partner + 1})
    table[["partial_pooling", "complete_pooling", "no_pooling"]] = meanings[..., 0, 0].T
    results = {name: table[name].tolist() for name in ("complete_pooling", "no_pooling")}
    measure = "expected L0(o1 | w1) under partial pooling"
    return Outcome(table, "partial_pooling", measure, meanings=meanings, results=results)


def implicature(
    rng: Generator, rounds: int = 11, alpha: float = 3.0, particles: int | None = None
) -> Outcome:
    """Implicature and word learning under lexical uncertainty."""
    check_count("rounds", rounds, 1, 1000)

    def agents(game: Game, concentrations: Any = ((1, 1), (1, 1))) -> Agents:
        lexicons = dirichlet_prior(concentrations, particles=particles, rng=rng)
        return Agents(game, lexicons, tensors=False)

    faces = Game(["glasses only", "both"], ["glasses", "hat"], alpha=alpha)
    novel = agents(Game(["familiar", "novel"], ["dog", "dax"], alpha=alpha), [[5, 1], [1, 1]])
    scalar = agents(Game(["partial", "full"], ["some", "all"], alpha=alpha))
    minds = {
        "specificity": _believe(agents(faces, [[10, 10], [1, 10]])),
        "horn": _believe(agents(_horn_game(alpha))),
        "novel_word": _believe(novel),
        "novel_word_after_one": _believe(novel, overheard=[0, 1]),
        "novel_word_after_ten": _believe(novel, overheard=[10, 10]),
        "some": _believe(scalar, uses=5 * np.eye(2)),
    }
    size = "effective_sample_size"
    cells = pd.DataFrame(
        {"phenomenon": name, "word": word, "object": referent, **values}
        for name, mind in minds.items()
        for (word, referent), values in mind.items()
    )
    summary = pd.DataFrame(
        {
            "phenomenon": name,
            "quantity": _QUANTITIES[view].format(word, referent),
            "value": minds[name][word, referent][view],
            size: minds[name][word, referent][size],
        }
        for name, view, word, referent in _HEADLINES
    )

    def learn(seen: int) -> dict[str, float]:
        some = _believe(scalar, uses=seen * np.eye(2))["some", "partial"]
        dax = _believe(novel, overheard=[seen, seen])["dax", "novel"]
        return {
            "round": seen + 1,
            "some_fit": some["lexicon"],
            "some_listener": some["listener"],
            "some_counting": (seen + 1) / (seen + 2),
            "dax_fit": dax["lexicon"],
            "dax_listener": dax["listener"],
            size: min(some[size], dax[size]),
        }

    table = pd.DataFrame(map(learn, range(rounds)))
    if particles is None:
        cells, summary, table = (frame.drop(columns=size) for frame in (cells, summary, table))
    measure = "expected fit of some to the partial set"
    results = {"phenomena": summary.to_dict("records")}
    return Outcome(table, "some_fit", measure, results=results, tables={"phenomena": cells})


def emergence(
    rng: Generator,
    rounds: int = 10,
    alpha: float = 3.0,
    feedback: str = "target",
    objects: int = 2,
    words: int = 2,
    games: int | None = None,
    particles: int | None = None,
) -> Outcome:
    """A lexicon emerges between two agents who have none."""
    setups = {"symmetric": _plain_game(objects, words, alpha)}
    if objects == words == 2:
        setups["horn"] = _horn_game(alpha)
    flat = partial(dirichlet_prior, np.ones((words, objects)), rng=rng)
    lexicons = listed_or_sampled(flat, particles)
    runs = {
        n: run_games(game, lexicons, feedback, rounds, games, rng) for n, game in setups.items()
    }
    table = tabulate_rounds({name: (run, "accuracy") for name, run in runs.items()})
    results = {}
    if "horn" in runs:
        endings = {name: _count_endings(run.course) for name, run in runs.items()}
        results = {"horn_by_round": table["horn"].tolist(), "outcomes": endings}
    return Outcome(table, "symmetric", "accuracy in the symmetric game", runs, results=results)


def _plain_game(objects: int, words: int, alpha: float) -> Game:
    """Equally likely objects, and words of equal cost."""
    check_count("objects", objects, 2, MAX_SIDE)
    check_count("words", words, 2, MAX_SIDE)
    names = [f"o{n + 1}" for n in range(objects)], [f"u{n + 1}" for n in range(words)]
    return Game(*names, alpha=alpha)


def _horn_game(alpha: float) -> Game:
    names = ["common", "rare"], ["cheap", "costly"]
    return Game(*names, costs=[0.5, 1], object_prior=[0.8, 0.2], alpha=alpha, cost_weight=alpha)


def _believe(agents: Agents, **seen: Any) -> dict[tuple[str, str], dict[str, float]]:
    """What a learner who has `seen` this makes of each word and object."""
    belief, game = agents.listener_belief(**seen), agents.game
    views = {
        "lexicon": agents.mean_lexicon(belief),
        "listener": np.exp(agents.listen(belief)),
        "speaker": np.exp(agents.speak(belief)),
        "effective_sample_size": np.full(game.shape, belief.effective_sample_size),
    }
    return {
        (game.signals[row], game.objects[column]): {n: v[row, column] for n, v in views.items()}
        for row, column in np.ndindex(game.shape)
    }


def _count_endings(course: Course) -> dict[str, float]:
    lead = course.endings[:, :, 0, 0] - course.endings[:, :, 1, 0]
    return {
        "compatible": float(course.ending_chances[(lead > _TIE).all(1)].sum()),
        "reversed": float(course.ending_chances[(lead < -_TIE).all(1)].sum()),
    }
