"""Time every feature through every interface, each beside a peer or a floor from the same run.

python benchmarks/speed.py [SHAPE | SALES.csv | imagery]... [--subjects 100000]
"""

import argparse
import json
import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl
from leaf_matching import LeafMatching
from measuring import COMPS, Run, call, page_cache, peak_mb, query_arguments, read_sales, run, usual
from serving import post, serving
from shapes import SHAPES

# A feature and its interface, what it took, what it stands beside, and what that took.
Row = tuple[str, Run, str, Run]
IMPORTS = "import click, numpy, duckdb, faiss, h3, onnxruntime"
NEAREST = """
FROM sales WHERE abs(lat - $lat) < 0.027 AND abs(lon - $lon) < 0.036
ORDER BY (lat - $lat) ** 2 + (lon - $lon) ** 2 LIMIT 10
"""
BY_RUN = "SELECT run, avg(distance_m) FROM comparables GROUP BY run"


def python(code: str) -> Run:
    return run(sys.executable, "-c", code)


def make_subjects(sales: pl.DataFrame, count: int, *, early: bool = False) -> pl.DataFrame:
    """Distinct, unknown properties: sales' attributes, moved about 100 m at random."""
    drawn = sales.sample(count, with_replacement=True, seed=0)
    north, east = np.random.default_rng(0).normal(0, 0.001, (2, count))
    drawn = drawn.with_columns(pl.col("lat") + north, pl.col("lon") + east)
    drawn = drawn.drop("sale_id", "parcel_id", "price", "date", strict=False)
    if early:
        dates = sales["date"].sort().head(sales.height // 5) + timedelta(60)
        drawn = drawn.with_columns(dates.sample(count, with_replacement=True, seed=0))
    return drawn


def python_calls(path: Path, asked: list[dict], **more: object) -> dict[str, Run]:
    given = json.dumps({"index": path, "questions": asked, **more}, default=str)
    script = [sys.executable, Path(__file__).with_name("calls.py")]
    printed = subprocess.run(script, input=given, stdout=subprocess.PIPE, text=True, check=True)
    return {name: Run(*figures) for name, figures in json.loads(printed.stdout).items()}


def queries(subjects: pl.DataFrame, sales: pl.DataFrame, path: Path) -> Iterator[Row]:
    rounds = []
    for subject in subjects.head(9).iter_rows(named=True):
        names = {"lat": "--lat", "lon": "--lon", "date": "--as-of"}
        flags = [f"{names.get(name, f'--set={name}')}={cell}" for name, cell in subject.items()]
        query = (COMPS, "query", *flags, "--index", path)
        rounds.append((python(IMPORTS), run(*query), run(*query, "--report", path / "a.html")))
    floor, cold, reported = map(usual, zip(*rounds, strict=True))
    yield "query, CLI", cold, "the imports alone", floor
    yield "report, CLI", reported, "the query alone", cold

    asked = list(map(query_arguments, subjects.head(200).to_dicts()))
    with duckdb.connect() as database:
        database.from_arrow(sales).create("sales")
        points = [{"lat": one["lat"], "lon": one["lon"]} for one in asked]
        nearest = usual(call(lambda p=p: database.execute(NEAREST, p).fetchall()) for p in points)
    page_cache(path, hold=False)
    from_disk = python_calls(path, asked)["query"]
    page_cache(path, hold=True)
    warm = python_calls(path, asked)
    yield "query, Python", warm["query"], "the ten nearest in DuckDB", nearest
    yield "query, Python, from disk", from_disk, "the index in memory", warm["query"]
    yield "report, Python", warm["report"], "the query", warm["query"]
    with serving(path) as (address, server), closing(HTTPConnection(address)) as client:
        assert post(client, **asked[0])[0] == 200
        served = usual(call(post, client, **a) for a in asked)._replace(peak_mb=peak_mb(server))
        yield "query, HTTP", served, "the Python call", warm["query"]


def market(sales: pl.DataFrame, subjects: pl.DataFrame, folder: Path, whole: bool) -> Iterator[Row]:
    file, path, asked = folder / "sales.csv", folder / "index", folder / "subjects.csv"
    sales.write_csv(file)
    subjects.write_csv(asked)
    reading = python(f"import polars; polars.read_csv({str(file)!r}, infer_schema=False)")
    build, peer = (COMPS, "build-index", file, "--index", path), LeafMatching(sales)
    yield "inspect, CLI", run(COMPS, "inspect", file), "polars.read_csv", reading
    trained = run(*build)
    yield "train and build, CLI", trained, "1,500 LightGBM trees", Run(peer.fitting_s, np.nan)
    yield "unchanged night, CLI", run(*build), "polars.read_csv", reading
    yield from queries(subjects, sales, path)

    matching = Run(subjects.height / peer.subjects_per_second(), np.nan)
    valued = run(COMPS, "value", asked, "--index", path, "--out", folder / "values.csv")
    yield f"value {subjects.height:,}, CLI", valued, "leaf matching", matching
    one = [query_arguments(subjects.row(0, named=True))]
    calls = python_calls(path, one, subjects=asked, sql=BY_RUN)
    yield f"value {subjects.height:,}, Python", calls["value"], "leaf matching", matching
    door = f"import duckdb; duckdb.connect('{path}/comps.duckdb', True).sql('{BY_RUN}').show()"
    client = usual(python(door) for _ in range(3))
    sql = (COMPS, "sql", "--index", path)
    yield "SQL, CLI", usual(run(*sql, BY_RUN) for _ in range(3)), "a bare DuckDB client", client
    yield "SQL, Python", calls["sql"], "a bare DuckDB client", client
    if whole:
        yield "a recipe, CLI", run(*sql, "--recipe=values_by_area"), "a bare DuckDB client", client
        verifying = run(COMPS, "builds", "verify", "--index", path)
        yield "verify, CLI", verifying, "the imports alone", python(IMPORTS)
        yield "evaluate, CLI", run(COMPS, "evaluate", file, "--index", path), "training", trained
        tuning = run(COMPS, "tune", file, "--minutes=0", "--index", path, "--out", path / "t.toml")
        yield "a trial of tune, CLI", tuning, "training", trained


def aerial(folder: Path) -> Iterator[Row]:
    """The peers of embedding and detection take minutes, and stand in their own benchmarks."""
    from comps.demo.aerial_town import generate_aerial_town

    (town := generate_aerial_town(600)).write_maps(folder)
    town.write_orthophoto(photo := folder / "photo.tif")
    town.sales.write_csv(file := folder / "sales.csv")
    build = (COMPS, "build-index", file, "--index", folder / "index")
    blind = run(*build)
    yield "build with imagery, CLI", run(*build, "--images", photo), "the build without", blind
    reading = python(f"import rasterio; rasterio.open({str(photo)!r}).read()")
    model, found, labels = folder / "model", folder / "found.gpkg", folder / "labels.gpkg"
    commands = {
        "train": (photo, "--labels", labels, "--area", folder / "labelled.gpkg", "--steps=60"),
        "detect": (photo, "--model", model, "--out", found, "--no-store"),
        "evaluate": (found, "--labels", labels),
        "attributes": (found, "--parcels", folder / "lots.gpkg", "--out", folder / "found.csv"),
        "changes": (found, found, "--out", folder / "new.gpkg"),
    }
    commands["train"] += ("--out", model)
    for name, words in commands.items():
        took = run(COMPS, "additions", name, *words)
        yield f"additions {name}, CLI", took, "reading the raster", reading


def show(rows: Iterator[Row]) -> None:
    for feature, ours, beside, theirs in rows:
        memory = "" if np.isnan(ours.peak_mb) else f"{ours.peak_mb:,.0f} MB"
        ratio = ours.seconds / theirs.seconds
        print(
            f"  {feature:26}{ours.seconds:9.4f} s {memory:>9} {ratio:7.2f} x {beside} "
            f"({theirs.seconds:.4f} s)",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("markets", nargs="*", default=[*SHAPES, "imagery"], help=", ".join(SHAPES))
    parser.add_argument("--subjects", type=int, default=100_000)
    given = parser.parse_args()
    logging.getLogger("comps").setLevel(logging.ERROR)
    helping = usual(run(COMPS, "--help") for _ in range(5))
    show(iter([("--help, CLI", helping, "importing click", python("import click"))]))
    for name in given.markets:
        with TemporaryDirectory() as scratch:
            print(name)
            if name == "imagery":
                show(aerial(Path(scratch)))
                continue
            sales = SHAPES[name]() if name in SHAPES else read_sales(Path(name))
            subjects = make_subjects(sales, given.subjects, early=name == "thirty-years")
            show(market(sales, subjects, Path(scratch), whole=name in ("small", "usual")))


if __name__ == "__main__":
    main()
