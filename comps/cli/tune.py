from pathlib import Path
from typing import Any

import click

import comps
from comps.cli.market_options import market_arguments, market_options
from comps.errors import CompsError
from comps.files import check_output

_HEADING = "# Written by comps tune."


@click.command("tune")
@market_options
@click.option("--minutes", type=float, default=10, show_default=True, help="The time budget.")
@click.option(
    "--test-share",
    type=float,
    default=0.2,
    show_default=True,
    help="The latest share of sales to leave unread, for evaluate.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="tuned.toml",
    show_default=True,
    help="Where to write the best settings.",
)
@click.option(
    "--try-encoder", "encoders", multiple=True, metavar="NAME", help="Another image encoder to try."
)
def command(out: Path, **given: Any) -> None:
    """Search for better settings. Run it again to search on."""
    if out.exists() and not out.read_bytes().startswith(_HEADING.encode()):
        raise CompsError(f"{out} was not written by comps tune. Choose another name with --out.")
    check_output(out, ())
    tuned = comps.tune(**market_arguments(given))
    summary = (
        f"After {tuned.trials} trials, validation error is {tuned.error:.2f}%, from "
        f"{tuned.starting_error:.2f}%."
    )
    out.write_text(f"{_HEADING} {summary}\n{tuned.settings.to_toml()}", encoding="utf-8")
    click.echo(f"{summary} Give --config {out} to train, build-index or evaluate.")
