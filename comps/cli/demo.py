import shlex
from pathlib import Path

import click

import comps


@click.command("demo")
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="demo",
    show_default=True,
    help="Where to put the town and its index.",
)
@click.option(
    "--sales", type=click.IntRange(200, 20_000), default=1600, show_default=True, help="Its size."
)
@click.option(
    "--imagery/--no-imagery",
    default=True,
    help="Whether to use an orthophoto. The first use downloads an image encoder.",
)
def command(folder: Path, sales: int, imagery: bool) -> None:
    """Generate a town, index its sales, and value one of its homes."""
    from comps.api.demo import build_demo
    from comps.cli.answer_text import answer_text

    lat, lon = build_demo(folder, sales, imagery=imagery)
    index = folder / "index"
    click.echo("Generated town: none of these sales is real.\n")
    click.echo(answer_text(comps.Index(index).query(lat, lon)))
    where = f"--index {shlex.quote(str(index))}"
    click.echo(
        f"\nTry next:\n  comps query --lat {lat} --lon {lon} --set condition=5 {where}\n"
        f"  comps value {shlex.quote(str(folder / 'parcels.csv'))} --out values.csv {where}\n"
        f'  comps sql "SELECT status, count(*) AS homes FROM valuations GROUP BY ALL" {where}'
    )
