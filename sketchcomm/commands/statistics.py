"""Mixed models and power."""

import re
from pathlib import Path
from typing import Any

import click

from .. import options


@click.command()
@click.argument("table", type=options.EXISTING_FILE)
@click.argument("formula")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of tables.")
def fit(table: Path, formula: str, as_json: bool) -> None:
    """Fit a linear mixed model, as lme4 and lmerTest do.

    FORMULA is in lme4's notation, such as 'y ~ poly(x, 2) + (1 + x | pair) + (1 | target)'.
    """
    from experiments import mixed

    result = mixed.fit(table, formula)
    click.echo(result.to_json() if as_json else result)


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
@options.out_folder
@click.option(
    "--simulations",
    "--permutations",
    type=int,
    default=1000,
    help="Simulated studies for each size, and scrambles in its null.",
)
@click.option("--alpha", type=float, default=0.05, help="The significance level.")
@options.seed
@options.exclude
@options.labelling
@options.encoder
@options.cluster
def power(out: Path, **settings: Any) -> None:
    """Estimate the power of the drift, convergence and divergence tests.

    INPUT is a pilot's sketches in any format, or its features file.
    """
    from experiments import power_analysis

    options.finish(power_analysis.power(**settings), out)


COMMANDS = [fit, power]
