import json
from pathlib import Path

import click

import comps
from comps.cli.options import format_option, index_option
from comps.cli.output import aligned, cell_text


@click.command("info")
@format_option("table", "json")
@index_option
def command(index: Path, form: str) -> None:
    """Describe the current build."""
    facts = comps.Index(index).info()
    if form == "json":
        click.echo(json.dumps(facts, ensure_ascii=False, indent=2))
        return
    rows = []
    for name, fact in facts.items():
        if isinstance(fact, dict):
            rows += [["", ""], [name, ""], *([f"  {k}", cell_text(v)] for k, v in fact.items())]
        else:
            rows.append([name.replace("_", " "), cell_text(fact)])
    click.echo(aligned(rows, [False, False]))
