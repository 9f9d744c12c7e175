import json
from pathlib import Path
from typing import Any

import click

import comps
from comps.cli.market_options import market_arguments, market_options
from comps.cli.options import scheduler_option
from comps.errors import CompsError, RefusedError
from comps.files import replacing


class _Summarised(click.Command):
    """A mistaken setting ends a night too, and must not leave the last one's summary standing."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flag = self.make_parser(ctx).parse_args(list(args))[0].get("summary")
        try:
            return super().parse_args(ctx, args)
        except (CompsError, click.UsageError) as error:
            named = flag if isinstance(flag, str) else (ctx.default_map or {}).get("summary")
            if str(named).lower().endswith(".json"):
                _write(Path(str(named)), {"status": "failed", "message": str(error)})
            raise


@click.command("build-index", cls=_Summarised)
@market_options
@click.option("--retrain", is_flag=True, help="Train even if the current model fits.")
@click.option("--force", is_flag=True, help="Publish even a build that looks wrong.")
@click.option("--value-roll", is_flag=True, help="Value every parcel into the result tables.")
@click.option(
    "--roll-date",
    metavar="DATE",
    help="Value the roll on it. [default: the day after the latest sale]",
)
@click.option("--keep-builds", type=int, help="Prune all but this many builds. [default: keep all]")
@click.option(
    "--summary",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write how the run ended, well or not, to this JSON file.",
)
@scheduler_option
def command(summary: Path | None, **given: Any) -> None:
    """Index a file of sales, training a model if needed."""
    if summary and summary.suffix.lower() != ".json":
        raise click.BadParameter("name a file that ends in .json.", param_hint="--summary")
    ended: dict[str, Any] = {"status": "failed", "message": "interrupted"}
    try:
        ended = comps.build_index(**market_arguments(given))
    except Exception as error:
        status = "refused" if isinstance(error, RefusedError) else "failed"
        ended = {"status": status, "message": str(error)}
        raise
    finally:
        if summary:
            _write(summary, ended)
    listed = " (listed in the rejected_rows table)" if ended["rejected_rows"] else ""
    click.echo(
        f"{'Published' if ended['status'] == 'published' else 'Nothing has changed since'} build "
        f"{ended['build']}: {ended['sales']:,} sales, {ended['parcels']:,} parcels, "
        f"{ended['rejected_rows']:,} rejected rows{listed}."
    )


def _write(path: Path, ended: dict[str, Any]) -> None:
    from datetime import UTC, datetime

    facts = ended | {"finished_at": datetime.now(UTC).isoformat(timespec="seconds")}
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_text(json.dumps(facts, indent=1))
