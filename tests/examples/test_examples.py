"""Every example in the docs runs, among files of the names that its page uses."""

import re
import shutil
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from examples.shell import Shell

import comps
from comps.additions.detections import write_detections
from comps.demo.aerial_town import generate_aerial_town
from comps.inputs.projections import DEGREES, projection

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
PAGES = {
    page.stem: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("*/*.md"))]
    if page.parent.name in (ROOT.name, "docs", "index")
    if (blocks := [block for block in BLOCK.findall(page.read_text()) if block[0] != "text"])
}


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    folder, town = tmp_path_factory.mktemp("market"), comps.generate_town(250)
    town.sales.write_csv(folder / "sales.csv")
    town.parcels.write_csv(folder / "parcels.csv")
    town.parcels.head(20).write_csv(folder / "subjects.csv")
    comps.build_index(folder / "sales.csv", parcels=folder / "parcels.csv", index=folder / "index")
    return folder


@pytest.fixture(scope="module")
def aerial(tmp_path_factory):
    """The files of `comps demo`, for a smaller town, and an earlier survey."""
    folder, town = tmp_path_factory.mktemp("aerial"), generate_aerial_town(70)
    town.sales.write_csv(folder / "sales.csv")
    town.parcels.write_csv(folder / "parcels.csv")
    town.write_maps(folder)
    town.write_orthophoto(folder / "orthophoto.tif")
    write_detections(town.true_detections(), folder / "earlier.gpkg")
    return folder


def write_exports(page):
    """What the page's comps.toml names."""
    Path("exports").mkdir()
    sales = pl.read_csv("sales.csv")
    if page == "inputs":
        east, north = projection(DEGREES, "EPSG:32610")(sales["lon"] - 26, sales["lat"].to_numpy())
        sales = sales.with_columns(pl.lit("open market").alias("Sale Type"), lat=north, lon=east)
        sales.rename({"price": "Amount"}).write_excel("exports/sales.xlsx")
        return
    sales.rename({"price": "Sale Amount"}).write_csv("exports/sales.csv")
    pl.read_csv("parcels.csv").write_parquet("exports/parcels.parquet")


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, cli, encoder, request, tmp_path, monkeypatch):
    from_the_air = page in ("imagery", "additions", "nightly")
    files = request.getfixturevalue("aerial" if from_the_air else "market")
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    if page == "README":
        shutil.rmtree("index")
    Path(".venv").symlink_to(sys.prefix)
    small_encoder = ("--encoder", encoder, "--image-px", "32", "--epochs", "3")
    quicker = {
        "--images orthophoto.tif$|--scheduler": small_encoder,
        "additions train": ("--weights", "none", "--steps", "40", "--batch", "4"),
    }
    with closing(Shell(cli, quicker, ROOT)) as shell:
        for language, block in PAGES[page]:
            if language == "python":
                exec(block, {})
            elif language == "sh":
                for line in block.replace("\\\n", "").splitlines():
                    shell.run(line)
            else:
                assert language == "toml"
                write_exports(page)
                Path("comps.toml").write_text(block)
                if page == "nightly":
                    cli(
                        "build-index", *small_encoder, "--min-similarity", "0.6"
                    )  # An earlier night.
                    cli("build-index", *small_encoder)
                else:
                    assert "Ready for" in cli("inspect").stdout
                    Path("comps.toml").unlink()
