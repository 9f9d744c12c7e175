from typing import Any

import click

import comps
from comps.cli.market_options import market_arguments, market_options


@click.command("train")
@market_options
def command(**given: Any) -> None:
    """Train a model for the next build-index with the same settings."""
    click.echo(f"Trained model {comps.train(**market_arguments(given))}.")
