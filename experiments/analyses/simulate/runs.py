"""Repeated play, exact where that is possible and otherwise sampled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from conventions import Agents, Course, Game, Lexicons, TooLargeError, play
from plumbing import check_count, progress, say

DEFAULT_GAMES = 1000
DEFAULT_PARTICLES = 10_000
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
    def exact(self) -> bool:
        return self.course.moves is None


def run_games(
    game: Game,
    lexicons: Lexicons,
    feedback: str,
    rounds: int,
    games: int | None,
    rng: np.random.Generator,
    targets: Sequence[float] | None = None,
) -> Run:
    is_large = lexicons.log_fit.size > _MOST_WITHOUT_TORCH["sampled" if games else "exact"]
    agents = Agents(game, lexicons, feedback=feedback, tensors=is_large)

    def attempt(n_games: int | None) -> Course:
        with progress(None, "Playing", total=rounds, unit="rounds") as bar:
            course = play(
                agents, rounds, games=n_games, targets=targets, rng=rng, progress=bar.update
            )
        return course.converted(np.asarray)

    if games is not None:
        check_count("games", games, 2, 1_000_000)
    elif lexicons.sampled:
        games = DEFAULT_GAMES
    try:
        course = attempt(games)
    except TooLargeError:
        say(f"There are too many possible games to enumerate, so {DEFAULT_GAMES:,} are sampled.")
        course = attempt(DEFAULT_GAMES)
    return Run(game, lexicons, course, attempt(1))


def listed_or_sampled(prior: Callable[..., Lexicons], particles: int | None) -> Lexicons:
    """`prior(particles=...)`, enumerated if it can be and no particles were asked for."""
    if particles is not None:
        return prior(particles=particles)
    try:
        return prior(particles=None)
    except TooLargeError:
        say(f"There are too many lexicons to enumerate, so {DEFAULT_PARTICLES:,} are sampled.")
        return prior(particles=DEFAULT_PARTICLES)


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
