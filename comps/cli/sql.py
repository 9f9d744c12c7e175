from pathlib import Path

import click

from comps.api.recipes import find_recipe, recipes
from comps.cli.options import build_option, format_option, index_option, name_value_pairs
from comps.cli.output import print_frame
from comps.progress import log


class _ListsRecipes(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for recipe in recipes().values():
            with formatter.section(f"--recipe {recipe.name}"):
                formatter.write_text(recipe.about)
                formatter.write_dl(list(recipe.parameters.items()))


@click.command("sql", cls=_ListsRecipes)
@click.argument("statement", required=False)
@click.option("--recipe", metavar="NAME", help="Run one of the recipes below, not a statement.")
@click.option(
    "--param",
    "parameters",
    multiple=True,
    metavar="NAME=VALUE",
    callback=name_value_pairs,
    help="A parameter of the recipe, or the value of $NAME in the statement.",
)
@click.option("--show", is_flag=True, help="Print the recipe's SQL, and do not run it.")
@format_option("table", "csv", "json", "geojson")
@build_option
@index_option
def command(
    statement: str | None,
    recipe: str | None,
    parameters: dict[str, str],
    show: bool,
    index: Path,
    build: str | None,
    form: str,
) -> None:
    """Run SQL over the tables, such as sales, valuations and comparables."""
    from comps.api.tables import Tables

    if statement is not None and recipe is None and not show:
        result = Tables(index, build=build).sql(statement, parameters)
    elif statement is not None or recipe is None:
        raise click.UsageError("Give either a statement or --recipe NAME. --show needs a recipe.")
    elif show:
        click.echo(find_recipe(recipe).statement, nl=False)
        return
    elif (result := Tables(index, build=build).recipe(recipe, parameters)).is_empty():
        log.info("No rows. comps sql --help says which stored results each recipe reads.")
    print_frame(result, form)
