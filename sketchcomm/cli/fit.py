"""`fit`."""

from pathlib import Path

import click

from . import options


@click.command()
@click.argument("table", type=options.EXISTING_FILE)
@click.argument("formula")
@click.option(
    "--family",
    type=click.Choice(["gaussian", "binomial"]),
    help="binomial fits a logistic model to a response of 0 and 1.  [default: gaussian]",
)
@click.option(
    "--contrasts",
    type=click.Choice(["treatment", "sum"]),
    default="treatment",
    show_default=True,
    help="Set a factor's levels against the first, or against the mean of all.",
)
@click.option(
    "--against", metavar="FORMULA", help="Add a likelihood-ratio test against this nested formula."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of tables.")
def fit(
    table: Path,
    formula: str,
    family: str | None,
    contrasts: str,
    against: str | None,
    as_json: bool,
) -> None:
    """Fit a linear or logistic mixed model, as lme4 does.

    FORMULA is in lme4's notation, such as 'y ~ poly(x, 2) + (1 + x | pair) + (1 | target)'.
    """
    from experiments.stats import mixed

    result = mixed.fit(table, formula, family=family, contrasts=contrasts, against=against)
    click.echo(result.to_json() if as_json else result)


COMMANDS = [fit]
