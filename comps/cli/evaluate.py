from dataclasses import fields
from pathlib import Path
from typing import Any

import click

import comps
from comps.cli.market_options import market_arguments, market_options
from comps.cli.options import format_option, report_option
from comps.cli.output import print_frame, save_page
from comps.evaluation.plan import BASELINES, SPLITS, Plan
from comps.progress import log


def _planned(name: str, about: str, **more: Any) -> Any:
    default = getattr(Plan, name.replace("-", "_"))
    return click.option(f"--{name}", default=default, show_default=True, help=about, **more)


@click.command("evaluate")
@_planned("split", "Which sales to hold out.", type=click.Choice(SPLITS))
@_planned("test-share", "The share of sales to hold out.")
@_planned("split-file", "A table of sale_id and split.", type=click.Path(path_type=Path))
@_planned("step-days", "Days between rebuilds in a rolling split.")
@_planned("region", "The column that names regions. [default: H3 cells]", metavar="COLUMN")
@_planned("by", "Another column to break the figures down by.", multiple=True, metavar="COLUMN")
@_planned("later-sales", "Admit known sales from after a held-out one.", is_flag=True)
@_planned("at-mape", "Report the coverage reached at this MAPE.")
@_planned("baseline", "The pair classifier to compare with.", type=click.Choice(BASELINES))
@_planned("lightgbm-trials", "How many settings to try for the LightGBM baseline.")
@format_option("table", "csv", "json")
@report_option("Also write the charts and tables as one page.")
@market_options
def command(form: str, report: Path | None, **given: Any) -> None:
    """Measure accuracy, calibration and fairness on held-out sales."""
    plan = Plan(**{field.name: given.pop(field.name) for field in fields(Plan)})
    evaluation = comps.evaluate(plan=plan, **market_arguments(given))
    for note in evaluation.notes:
        log.warning(note)
    if report is not None:
        save_page(evaluation.report(), report)
    if form == "table":
        from comps.cli.evaluation_text import evaluation_text

        click.echo(evaluation_text(evaluation.scores))
    else:
        print_frame(evaluation.scores, form)
