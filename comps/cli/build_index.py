from typing import Any

import click

import comps
from comps.cli.market_options import market_arguments, market_options


@click.command("build-index")
@market_options
@click.option("--retrain", is_flag=True, help="Train even if the current model fits.")
def command(**given: Any) -> None:
    """Index a file of sales, training a model if needed."""
    build = comps.build_index(**market_arguments(given))
    listed = " (listed in the rejected_rows table)" if build["rejected_rows"] else ""
    click.echo(
        f"Published build {build['build']}: {build['sales']:,} sales, "
        f"{build['parcels']:,} parcels, {build['rejected_rows']:,} rejected rows{listed}."
    )
