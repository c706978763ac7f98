"""`fit`."""

from pathlib import Path

import click

from . import options


@click.command()
@click.argument("table", type=options.EXISTING_FILE)
@click.argument("formula")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of tables.")
def fit(table: Path, formula: str, as_json: bool) -> None:
    """Fit a linear mixed model, as lme4 and lmerTest do.

    FORMULA is in lme4's notation, such as 'y ~ poly(x, 2) + (1 + x | pair) + (1 | target)'.
    """
    from experiments.stats import mixed

    result = mixed.fit(table, formula)
    click.echo(result.to_json() if as_json else result)


COMMANDS = [fit]
