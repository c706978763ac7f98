"""Models of convention formation: simulations and inferred lexicons."""

from pathlib import Path
from typing import Any

import click

from . import options
from .designs import design

_MODELS = ["coordination", "reduction", "partners", "implicature", "emergence"]


@click.command()
@click.argument("model", type=click.Choice(_MODELS, case_sensitive=False), metavar="MODEL")
@options.out_analysis(
    *(f"{name}.csv" for name in ("rounds", "utterances", "phenomena")),
    *(f"{name}.svg" for name in ("accuracy", "length", "expectation", "learning", "lexicons")),
    *(f"lexicons_{game}.svg" for game in ("symmetric", "horn")),
)
@click.option("--rounds", type=int, help="How many rounds to report.")
@click.option("--alpha", type=float, help="The speaker's rationality.")
@click.option("--games", type=int, help="Sample this many games, in place of exact expectations.")
@click.option("--particles", type=int, help="Sample this many lexicons, in place of all of them.")
@click.option(
    "--feedback", type=click.Choice(["choice", "target"]), help="What the listener learns from."
)
@click.option("--objects", type=int, help="coordination, emergence: the number of objects.")
@click.option("--words", type=int, help="coordination, emergence: the number of words.")
@click.option("--cost-weight", type=float, help="reduction: the cost of a word.")
@click.option("--community-sd", type=float, help="partners: the SD of the community's lexicon.")
@click.option("--partner-sd", type=float, help="partners: the SD of a partner around it.")
@click.option("--trials-per-partner", type=int, help="partners: how often the partner changes.")
@options.seed
def simulate(model: str, out: Path, **settings: Any) -> None:
    """Simulate how conventions form.

    MODEL is coordination, reduction, partners, implicature or emergence. Each has its own
    defaults, and is exact wherever it can be enumerated.
    """
    from experiments.analyses.simulate import simulate

    given = {name: value for name, value in settings.items() if value is not None}
    options.finish(simulate(model, **given), out)


@click.command()
@click.argument("trials", type=options.EXISTING_FILE)
@options.out_analysis(
    *(f"{name}.csv" for name in ("lexicons", "words", "epochs", "conditions", "games", "players")),
    "accuracy.csv",
    *(f"{name}.svg" for name in ("epochs", "post_test", "lexicons_[1-6]")),
)
@click.option("--vocabulary", type=options.EXISTING_FILE, help="Each game's words, used or not.")
@click.option("--post-test", type=options.EXISTING_FILE, help="What players said the words mean.")
@click.option("--words", default=16, help="Words in a game, where no vocabulary is given.")
@click.option("--epochs", type=int, help="How many epochs.  [default: one for every 16 trials]")
@click.option("--min-accuracy", default=0.75, help="In a game's last quarter, to be summarised.")
@click.option(
    "--min-trials", type=int, help="To be summarised.  [default: 15/16 of the median game]"
)
@options.exclude
@click.option("--prior-sd", default=5.0, help="The prior SD of a log fit.")
@click.option("--steps", default=600, help="Steps of Adam.")
@click.option("--rate", default=0.05, help="Adam's learning rate.")
@options.seed
def lexicon(trials: Path, out: Path, **settings: Any) -> None:
    """Infer each player's lexicon from a word game's trials."""
    from experiments.analyses.lexicon import lexicon

    options.finish(lexicon(trials, **settings), out)


@design.command("lexicon")
@click.option("--pairs", type=int, required=True, help="Pairs in all; conditions take turns.")
@options.out_files("trials.csv", "vocabulary.csv", "post_test.csv")
@click.option(
    "--condition",
    "conditions",
    type=click.Choice(["coarse", "mixed", "fine"], case_sensitive=False),
    multiple=True,
    default=["coarse", "mixed", "fine"],
    help="Repeat for several.",
)
@click.option("--trials", default=96, help="Trials in a game.")
@click.option("--words", default=16, help="Words in a game.")
@click.option(
    "--simulate",
    "noise",
    type=float,
    metavar="NOISE",
    help="Also play it with planted lexicons, acting at random on this share of turns.",
)
@options.seed
def design_lexicon(pairs: int, out: Path, noise: float | None, rng: int, **settings: Any) -> None:
    """Word games with fine, coarse or mixed contexts, for `lexicon`."""
    from experiments import design_word_games, play_planted

    games = design_word_games(pairs, rng=rng, **settings)
    if noise is not None:
        games = play_planted(games, noise, rng=rng)
    click.echo(f"{games}\n\nWritten to {games.save(out, overwrite=options.overwriting())}")


COMMANDS = [simulate, lexicon]
