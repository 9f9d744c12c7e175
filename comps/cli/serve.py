import os
from importlib.util import find_spec
from pathlib import Path

import click

import comps
from comps.cli.options import index_option
from comps.errors import CompsError
from comps.server import TOKEN_VARIABLE


@click.command("serve", epilog=f"Set {TOKEN_VARIABLE} to require a token of every request.")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback needs a token.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes any free port.",
)
@index_option
def command(host: str, port: int, index: Path) -> None:
    """Keep the index warm behind a review page and a JSON endpoint."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise CompsError(
            "comps serve needs FastAPI and uvicorn. Install the serve extra: in the checkout, run "
            "pip install '.[serve]'."
        )
    from comps.server.listening import serve

    serve(comps.Index(index), host, port, os.environ.get(TOKEN_VARIABLE, "").strip() or None)
