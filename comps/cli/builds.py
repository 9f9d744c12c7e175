from pathlib import Path

import click

import comps
from comps.cli.options import format_option, index_option
from comps.cli.output import TABLE_SUFFIXES, print_frame, save_frame, table_text
from comps.errors import CompsError
from comps.files import check_output

_MOST_SHOWN = 20


@click.group("builds")
def command() -> None:
    """List, verify, roll back, prune and compare builds."""


@command.command("list")
@format_option("table", "csv", "json")
@index_option
def list_builds(index: Path, form: str) -> None:
    """Show every build, oldest first."""
    builds = comps.History(index).builds()
    if form == "table":
        builds = builds["build", "model", "sales", "parcels", "last_sale", "is_current", "kept"]
    print_frame(builds, form)


@command.command("verify")
@click.argument("build", required=False)
@index_option
def verify(build: str | None, index: Path) -> None:
    """Check every file of one build, or of all, against its checksum."""
    found = comps.History(index).verify(build)
    click.echo(table_text(["build", "state"], [(b, why or "sound") for b, why in found.items()]))
    if damaged := sum(map(bool, found.values())):
        raise CompsError(f"{damaged} of {len(found)} builds are damaged.")


@command.command("rollback")
@click.argument("build", required=False)
@index_option
def rollback(build: str | None, index: Path) -> None:
    """Make a build the current one: by default, the one before."""
    click.echo(f"Build {comps.History(index).roll_back(build)} now answers.")


@command.command("prune")
@click.option("--keep", type=int, required=True, help="How many of the newest builds to keep.")
@click.option(
    "--grace-hours",
    type=float,
    default=24,
    show_default=True,
    help="Spare a build that was current this recently, for readers that still have it open.",
)
@index_option
def prune(keep: int, grace_hours: float, index: Path) -> None:
    """Remove old builds, and the models that only they used. Stored results stay."""
    removed = comps.History(index).prune(keep, grace_hours)
    spared = f"none. A build that answered in the last {grace_hours:g} hours is spared"
    click.echo(f"Removed: {', '.join(removed) or spared}.")


@command.command("diff")
@click.argument("old")
@click.argument("new", required=False)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write every parcel.")
@index_option
def diff(old: str, new: str | None, out: Path | None, index: Path) -> None:
    """Compare every parcel's value in two builds. NEW defaults to the current one."""
    if out is not None:
        check_output(out, TABLE_SUFFIXES)
    moves = comps.History(index).diff(old, new)
    if out is not None:
        save_frame(moves, out)
    change = moves["change"].drop_nulls()
    if len(change):
        usual = f"median change {change.median():+.2%}, median size {change.abs().median():.2%}"  # type: ignore[str-bytes-safe]
        click.echo(f"{len(change):,} of {moves.height:,} have a value in both: {usual}.\n")
    print_frame(
        moves.head(_MOST_SHOWN).with_columns(moves["change"].head(_MOST_SHOWN).round(4)), "table"
    )
