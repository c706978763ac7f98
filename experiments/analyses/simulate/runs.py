"""Repeated play, exact where that is possible and otherwise sampled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from conventions import Agents, Course, Game, Lexicons, TooLargeError, play
from conventions.rounds import MAX_ROUNDS
from plumbing import check_count, progress, say

DEFAULT_GAMES = 1000
DEFAULT_PARTICLES = 10_000
PARTICLE_SETS = 20
# With more cells of lexicons than this, torch repays the time that it takes to load.
_MOST_WITHOUT_TORCH = {"exact": 5000, "sampled": 50_000}


@dataclass(frozen=True)
class Run:
    """The expected course of play, and one sampled game as an example."""

    game: Game
    lexicons: Lexicons
    course: Course
    example: Course

    @property
    def n_sets(self) -> int:
        """How many independent samples the standard errors rest on."""
        n_games = len(self.course.endings)
        return min(n_games, PARTICLE_SETS) if self.lexicons.sampled else n_games

    @property
    def exact(self) -> bool:
        return self.course.moves is None


def run_games(
    game: Game,
    prior: Callable[[], Lexicons],
    feedback: str,
    rounds: int,
    games: int | None,
    rng: np.random.Generator,
    targets: Sequence[float] | None = None,
) -> Run:
    """`prior` gives the lexicons, and fresh ones each time if they are particles."""
    lexicons = prior()
    is_large = lexicons.log_fit.size > _MOST_WITHOUT_TORCH["sampled" if games else "exact"]

    def attempt(held: Lexicons, n_games: int | None, step: Callable[[], object]) -> Course:
        agents = Agents(game, held, feedback=feedback, tensors=is_large)
        course = play(agents, rounds, games=n_games, targets=targets, rng=rng, progress=step)
        return course.converted(np.asarray)

    check_count("rounds", rounds, 1, MAX_ROUNDS)
    if games is not None:
        check_count("games", games, 2, 1_000_000)
    n_sets = min(PARTICLE_SETS, games or DEFAULT_GAMES) if lexicons.sampled else 1
    with progress(None, "Playing", total=rounds * n_sets, unit="rounds") as bar:
        if lexicons.sampled:
            shares = np.array_split(range(games or DEFAULT_GAMES), n_sets)
            course = _pool([attempt(prior(), len(share), bar.update) for share in shares])
        else:
            try:
                course = attempt(lexicons, games, bar.update)
            except TooLargeError:
                say(f"There are too many games to enumerate, so {DEFAULT_GAMES:,} are sampled.")
                course = attempt(lexicons, DEFAULT_GAMES, bar.update)
    return Run(game, lexicons, course, attempt(lexicons, 1, lambda: None))


def listed_or_sampled(
    prior: Callable[..., Lexicons], particles: int | None
) -> Callable[[], Lexicons]:
    """`prior(particles=...)`, enumerated if it can be and no particles were asked for."""
    if particles is None:
        try:
            listed = prior(particles=None)
            return lambda: listed
        except TooLargeError:
            say(f"There are too many lexicons to enumerate, so {DEFAULT_PARTICLES:,} are sampled.")
    return partial(prior, particles=DEFAULT_PARTICLES if particles is None else particles)


def _pool(courses: Sequence[Course]) -> Course:
    """Games that share particles share their error, so only separate sets can show its size."""
    parts = {name: [getattr(one, name) for one in courses] for name in vars(courses[0])}
    joined = {name: np.concatenate(parts.pop(name)) for name in ("moves", "endings")}
    joined["ending_chances"] = np.concatenate(parts.pop("ending_chances")) / len(courses)
    means = {name: np.mean(values, axis=0) for name, values in parts.items()}
    for name in ("accuracy", "cost"):
        means[f"{name}_se"] = np.std(parts[name], axis=0, ddof=1) / np.sqrt(len(courses))
    return Course(**means, **joined)


def tabulate_rounds(curves: Mapping[str, tuple[Run, str]]) -> pd.DataFrame:
    """A column for each (run, measure), with errors and sample sizes for whatever was sampled."""
    columns = {}
    for name, (run, measure) in curves.items():
        columns[name] = getattr(run.course, measure)
        if not run.exact:
            columns[f"{name}_se"] = getattr(run.course, f"{measure}_se").round(12)
    if run.lexicons.sampled:
        sizes = [run.course.effective_sample_size for run, _ in curves.values()]
        columns["effective_sample_size"] = np.min(sizes, axis=0)
    return pd.DataFrame({"round": np.arange(len(run.course.accuracy)) + 1, **columns})
