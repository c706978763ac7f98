"""`cache`."""

import click


@click.command()
@click.option("--clear", is_flag=True, help="Delete it all. It is computed again when needed.")
def cache(clear: bool) -> None:
    """Show or clear the cache of features, renders and similarities.

    SKETCHCOMM_CACHE sets its folder, and SKETCHCOMM_CACHE_GB its limit.
    """
    from plumbing import cache_folder, cache_limit, cache_sizes, clear_cache

    if clear:
        click.echo(f"Cleared {clear_cache() / 1e6:,.1f} MB from {cache_folder()}.")
        return
    sizes, limit = cache_sizes(), cache_limit()
    click.echo(f"{cache_folder()}: {sum(sizes.values()) / 1e6:,.1f} of {limit / 1e6:,g} MB")
    for name, size in sizes.items():
        click.echo(f"  {name:<14}{size / 1e6:>10,.1f} MB")


COMMANDS = [cache]
