"""The docs say what the product does."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

import comps
from comps.cli import main
from comps.valuation.flags import MEANINGS, Flag

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def test_every_command_flag_and_name_is_documented():
    manual = "".join(path.read_text() for path in PAGES)
    assert [name for name in main.list_commands(None) if f"## comps {name}" not in manual] == []
    assert [flag for flag in Flag if f"`{flag.name.lower()}`" not in page("commands")] == []
    assert set(MEANINGS) == set(Flag)
    assert [name for name in comps.__all__ if f"`{name}`" not in page("python")] == []


def test_every_table_and_column_is_documented(index, known):
    columns = index.sql("SELECT table_name, column_name FROM information_schema.columns").rows()
    sections = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", page("tables"), re.S | re.M))
    attributes = index.info()["attributes"]
    assert [(t, c) for t, c in columns if c not in attributes and f"`{c}`" not in sections[t]] == []


def test_the_settings_page_has_each_declaration():
    for setting in fields(comps.Settings):
        default = str(setting.default).lower().removesuffix(".0")
        assert f"| `{setting.name}` | {default} | {setting.metadata['about']}" in page("settings")


@pytest.mark.parametrize("path", [*PAGES, ROOT / "index" / "README.md"], ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    targets = re.findall(r"\]\((?!http)([^)#]+)", path.read_text())
    assert [target for target in targets if not (path.parent / target).exists()] == []
