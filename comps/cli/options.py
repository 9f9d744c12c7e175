"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from comps.cli.config import read_config
from comps.files import check_output

Decorator = Callable[[Any], Any]


def together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def name_value_pairs(
    _: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise click.BadParameter(
                f"write it as {option.metavar}, in quotes if it has spaces, not {text!r}."
            )
        if pairs.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given twice.")
    return pairs


index_option = click.option(
    "--index",
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: read_config(()).get("index", "index"),
    help="The index folder. [default: that of comps.toml, or ./index]",
)
build_option = click.option("--build", metavar="ID", help="Use this build, not the current one.")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run the heavy work on this Dask scheduler."
)
max_requests_option = click.option(
    "--max-requests", type=click.IntRange(0), help="How many web requests for imagery to allow."
)


def format_option(*formats: str) -> Decorator:
    choice = click.Choice(formats, case_sensitive=False)
    return click.option(
        "--format", "form", type=choice, default=formats[0], show_default=True, help="How to print."
    )


question_options = together(
    click.option(
        "--as-of", metavar="DATE", help="Valuation date. [default: the day after the latest sale]"
    ),
    click.option("--radius-m", type=float, help="Search radius in metres. [default: the build's]"),
    click.option("--comparables", type=int, help="How many to use. [default: the build's]"),
    click.option(
        "--method", type=click.Choice(["adjusted", "source"]), help="[default: the build's]"
    ),
    click.option(
        "--min-similarity", type=float, help="For the source method. [default: the build's]"
    ),
    click.option("--max-age-days", type=int, help="Use no sale older than this."),
    click.option("--match", multiple=True, metavar="NAME", help="An attribute that must be equal."),
    click.option("--exclude", multiple=True, metavar="SALE", help="A sale not to use."),
    build_option,
    click.option("--later-sales", is_flag=True, help="Admit sales from after the valuation date."),
)


def report_option(about: str) -> Decorator:
    def checked(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in (".html", ".htm"):
            raise click.BadParameter("end the name in .html. For a PDF, print that from a browser.")
        if path:
            check_output(path, ())
        return path

    kind = click.Path(dir_okay=False, path_type=Path)
    return click.option("--report", type=kind, metavar="FILE.html", callback=checked, help=about)
