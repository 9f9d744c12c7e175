"""The statements in sql/recipes. Each one's opening comment says what it answers and takes."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from comps.database import read_sql, sql_names
from comps.errors import CompsError, suggest


class Recipe(NamedTuple):
    """`parameters` maps each DuckDB variable that the statement reads to what it means."""

    name: str
    about: str
    parameters: dict[str, str]
    statement: str

    def check(self, given: Iterable[str]) -> None:
        for name in set(given) - self.parameters.keys():
            raise CompsError(f"{self.name} takes no {name}. {suggest(name, self.parameters)}")
        for name, about in self.parameters.items():
            if about.endswith("Required.") and name not in given:
                raise CompsError(f"{self.name} needs a {name}. Give it with --param {name}=VALUE.")


def recipes() -> dict[str, Recipe]:
    def read(name: str) -> Recipe:
        text = read_sql(f"recipes/{name}")
        parameters = dict(re.findall(r"^--   (\w+): (.*)$", text, re.M))
        return Recipe(name, text.splitlines()[0].removeprefix("-- "), parameters, text)

    return {name: read(name) for name in sql_names("recipes")}


def find_recipe(name: str) -> Recipe:
    known = recipes()
    if (recipe := known.get(name.replace("-", "_"))) is None:
        raise CompsError(f"There is no recipe {name}. {suggest(name, known)}")
    return recipe
