"""`dynamics` and `power`."""

import re
from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@click.argument("source", metavar="INPUT", type=options.EXISTING)
@options.out_analysis(
    *(f"{name}.csv" for name in ("strokes", "words", "drift", "convergence", "divergence")),
    *(f"{name}.csv" for name in ("curves", "left_out", "missing", "by_curves", "by_contrasts")),
    *(f"{name}.svg" for name in ("curves", "changes", "nulls", "paths", "by_curves")),
    "partners.csv",
    "partners.svg",
)
@click.option("--by", metavar="LABEL", help="Compare conditions, between games or within them.")
@click.option(
    "--objects",
    type=options.EXISTING_FOLDER,
    help="Pictures named after the targets, for the gallery.",
)
@options.permutations
@options.seed
@options.exclude
@options.labelling
@options.text
@options.encoder
@options.cluster
def dynamics(out: Path, **settings: Any) -> None:
    """Test strokes or words, drift, convergence and divergence.

    INPUT is sketches, a table of text, an export's or RefBank's folder, or a features file.
    """
    import experiments

    options.finish(experiments.dynamics(**settings), out)


class _TakesManySizes(click.Command):
    """Reads `--pairs 10 20` and `--pairs 10,20` as `--pairs 10 --pairs 20`, which click needs."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for word in args:
            for part in word.split("=", 1) if word.startswith("--pairs=") else [word]:
                if "--pairs" in spelled[-2:] and re.fullmatch(r"-?\d[\d.,]*", part):
                    first, *rest = filter(None, part.split(","))
                    spelled += [first] if spelled[-1] == "--pairs" else ["--pairs", first]
                    spelled += [each for size in rest for each in ("--pairs", size)]
                else:
                    spelled.append(part)
        return super().parse_args(ctx, spelled)


@click.command(cls=_TakesManySizes)
@click.argument("source", metavar="INPUT", type=options.EXISTING)
@click.option(
    "--pairs",
    type=int,
    multiple=True,
    required=True,
    metavar="N...",
    help="The sizes of study to consider, such as 10 20 40.",
)
@options.out_analysis("power.csv", "left_out.csv", "power.svg")
@click.option(
    "--simulations",
    "--permutations",
    type=int,
    default=1000,
    help="Simulated studies for each size.",
)
@click.option("--alpha", type=float, default=0.05, help="The significance level.")
@options.seed
@options.exclude
@options.labelling
@options.text
@options.encoder
@options.cluster
def power(out: Path, **settings: Any) -> None:
    """Estimate the power of the drift, convergence and divergence tests.

    INPUT is a pilot's sketches or text, or its features file.
    """
    import experiments

    options.finish(experiments.power(**settings), out)


COMMANDS = [dynamics, power]
