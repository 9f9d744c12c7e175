import json
from pathlib import Path

import click

import comps
from comps.cli.options import build_option, format_option, index_option
from comps.cli.output import aligned, cell_text, shortened


@click.command("info")
@format_option("table", "json")
@build_option
@index_option
def command(index: Path, build: str | None, form: str) -> None:
    """Describe the current build."""
    facts = comps.Index(index, build=build).info()
    if form == "json":
        click.echo(json.dumps(facts, ensure_ascii=False, indent=2))
        return
    rows = []
    for name, fact in facts.items():
        if isinstance(fact, dict):
            rows += [
                ["", ""],
                [name, ""],
                *([f"  {shortened(k, 40)}", cell_text(v)] for k, v in fact.items()),
            ]
        else:
            cells = fact if isinstance(fact, list) else [fact]
            rows += [[name.replace("_", " "), cell_text(cell)] for cell in cells]
    click.echo(aligned(rows, [False, False]))
