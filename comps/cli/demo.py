import shlex
from pathlib import Path

import click

import comps
from comps.errors import CompsError

_MARK = "GENERATED.txt"


@click.command("demo")
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="demo",
    show_default=True,
    help="Where to put the town and its index.",
)
@click.option(
    "--sales", type=click.IntRange(200), default=4000, show_default=True, help="Its size."
)
def command(folder: Path, sales: int) -> None:
    """Generate a town, index its sales, and value one of its homes."""
    from comps.cli.answer_text import answer_text

    if folder.exists() and any(folder.iterdir()) and not (folder / _MARK).exists():
        raise CompsError(f"{folder} holds other files. Choose an empty folder with --folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).write_text("comps demo generated these files. No sale here is real.\n")
    town, index = comps.generate_town(sales), folder / "index"
    town.sales.write_csv(folder / "sales.csv")
    town.parcels.write_csv(folder / "parcels.csv")
    comps.build_index(folder / "sales.csv", parcels=folder / "parcels.csv", index=index)
    lat, lon = town.parcels.select("lat", "lon").row(0)
    click.echo("Generated town: none of these sales is real.\n")
    click.echo(answer_text(comps.Index(index).query(lat, lon)))
    where = f"--index {shlex.quote(str(index))}"
    click.echo(
        f"\nTry next:\n  comps query --lat {lat} --lon {lon} --set condition=5 {where}\n"
        f"  comps value {shlex.quote(str(folder / 'parcels.csv'))} --out values.csv {where}\n"
        f'  comps sql "SELECT status, count(*), median(value) FROM valuations GROUP BY ALL" {where}'
    )
