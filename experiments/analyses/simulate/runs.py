"""Repeated play, exact where that is possible and otherwise sampled, and how to describe it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from conventions import Agents, Course, Game, Lexicons, TooLargeError, check_count, play
from experiments.reporting import Block, Note, Text, plural
from plumbing import progress, say

DEFAULT_GAMES = 1000
DEFAULT_PARTICLES = 10_000
MAX_SIDE = 30
_FEW_PARTICLES = 50


@dataclass(frozen=True)
class Run:
    """The expected course of play, and one sampled game as an example."""

    agents: Agents
    course: Course
    example: Course

    @property
    def exact(self) -> bool:
        return self.course.moves is None

    def columns(self, **measures: str) -> pd.DataFrame:
        """Measures of the course under new names, with their errors if they were sampled."""
        columns = {}
        for name, measure in measures.items():
            columns[name] = getattr(self.course, measure).numpy()
            if not self.exact:
                columns[f"{name}_se"] = getattr(self.course, f"{measure}_se").numpy().round(12)
        return pd.DataFrame(columns)

    def describe(self) -> str:
        kind = "particle" if self.agents.lexicons.sampled else "lexicon"
        lexicons = plural(len(self.agents.lexicons), kind)
        if self.course.moves is None:
            return f"exact expectations over {lexicons} and every possible game"
        return f"means of {plural(len(self.course.moves), 'sampled game')}, over {lexicons}"


def run_games(
    agents: Agents,
    rounds: int,
    games: int | None,
    rng: np.random.Generator,
    targets: Sequence[float] | None = None,
) -> Run:
    def attempt(n_games: int | None) -> Course:
        with progress(None, "Playing", total=rounds, unit="rounds") as bar:
            return play(
                agents, rounds, games=n_games, targets=targets, rng=rng, progress=bar.update
            )

    if games is not None:
        check_count("games", games, 2, 1_000_000)
    elif agents.lexicons.sampled:
        games = DEFAULT_GAMES
    try:
        course = attempt(games)
    except TooLargeError:
        say(f"There are too many possible games to enumerate, so {DEFAULT_GAMES:,} are sampled.")
        course = attempt(DEFAULT_GAMES)
    return Run(agents, course, attempt(1))


def listed_or_sampled(prior: Callable[..., Lexicons], particles: int | None) -> Lexicons:
    """`prior(particles=...)`, enumerated if it can be and no particles were asked for."""
    if particles is not None:
        return prior(particles=particles)
    try:
        return prior(particles=None)
    except TooLargeError:
        say(f"There are too many lexicons to enumerate, so {DEFAULT_PARTICLES:,} are sampled.")
        return prior(particles=DEFAULT_PARTICLES)


def plain_game(objects: int, words: int, alpha: float) -> Game:
    """Equally likely objects, and words of equal cost."""
    check_count("objects", objects, 2, MAX_SIDE)
    check_count("words", words, 2, MAX_SIDE)
    names = [f"o{n + 1}" for n in range(objects)], [f"u{n + 1}" for n in range(words)]
    return Game(*names, alpha=alpha)


def tabulate_rounds(runs: Sequence[Run], columns: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The runs' columns side by side, with the least effective sample size if there is one."""
    table = pd.concat(columns, axis=1)
    table.insert(0, "round", table.index + 1)
    if runs[0].agents.lexicons.sampled:
        sizes = [run.course.effective_sample_size.numpy() for run in runs]
        table["effective_sample_size"] = np.min(sizes, axis=0)
    return table


def sample_size_blocks(table: pd.DataFrame) -> list[Block]:
    """What the particles were worth, if there were any."""
    if "effective_sample_size" not in table:
        return []
    least = table["effective_sample_size"].min()
    finding = f"The particles' effective sample size falls to {least:,.0f}."
    if least >= _FEW_PARTICLES:
        return [Text(finding)]
    warning = f"{finding} Estimates there rest on few lexicons: use more particles."
    say(warning)
    return [Note(warning)]
