import gzip
import json
import subprocess
import sys
import zipfile

import duckdb
import numpy as np
import polars as pl
import pyogrio.raw
import pyproj
import pytest
import shapely
import xlsxwriter
from polars.testing import assert_frame_equal

from comps import CompsError
from comps.inputs.projections import moved

UTM = "EPSG:32614"
pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")


def points(frame):
    return shapely.points(frame["lon"].to_numpy(), frame["lat"].to_numpy())


def squares(frame):
    """Lots in UTM, centred on each sale, of its `lot_m2`."""
    centres = moved(points(frame), "EPSG:4326", UTM)
    return shapely.buffer(centres, np.sqrt(frame["lot_m2"].to_numpy()) / 2, cap_style="square")


def write_layer(frame, path, shapes=None, crs="EPSG:4326", **options):
    shapes = points(frame) if shapes is None else shapes
    fields = frame.drop("lat", "lon", strict=False)
    columns = [column.to_numpy() for column in fields]
    pyogrio.raw.write(
        path,
        shapely.to_wkb(shapes),
        columns,
        fields.columns,
        geometry_type="Unknown",
        crs=crs,
        **options,
    )


def write_geoparquet(frame, path):
    column = {"encoding": "WKB", "crs": pyproj.CRS(UTM).to_json_dict()}
    geo = {"version": "1.0.0", "primary_column": "geom", "columns": {"geom": column}}
    shapes = shapely.to_wkb(moved(points(frame), "EPSG:4326", UTM)).tolist()
    frame.drop("lat", "lon").with_columns(geom=pl.Series(shapes)).write_parquet(
        path, metadata={"geo": json.dumps(geo)}
    )


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Read me").write(0, 0, "Exported from the county's system")
        for name, frame in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.write(1, 1, "Recorded sales")
            for at, row in enumerate([frame.columns, *frame.rows()]):
                sheet.write_row(3 + at, 1, row)


def write_database(path, **tables):
    with duckdb.connect(path) as database:
        for name, frame in tables.items():
            database.from_arrow(frame.to_arrow()).create(name)


def write_zipped_shapefile(frame, path):
    write_layer(frame, path.with_suffix(".shp"))
    with zipfile.ZipFile(path, "w") as archive:
        for ending in ("shp", "shx", "dbf", "prj", "cpg"):
            archive.write(path.with_suffix(f".{ending}"), f"export/sales.{ending}")


def with_text_position(pattern, *order):
    return lambda frame, path: (
        frame.with_columns(Location=pl.format(pattern, *order)).drop("lat", "lon").write_csv(path)
    )


WRITERS = {
    "a.xlsx": lambda frame, path: write_workbook(path, Export=frame),
    "text.xlsx": lambda frame, path: write_workbook(path, Export=frame.cast(pl.String)),
    "really-text.xls": lambda frame, path: frame.write_csv(path, separator="\t"),
    "a.geojson": write_layer,
    "a.gpkg": write_layer,
    "a.shp": write_layer,
    "a.zip": write_zipped_shapefile,
    "a.parquet": write_geoparquet,
    "a.duckdb": lambda frame, path: write_database(path, deeds=frame),
    "a.csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "wkt.csv": with_text_position("POINT ({} {})", "lon", "lat"),
    "pair.csv": with_text_position("({}, {})", "lat", "lon"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_sales_and_subjects(name, sales, read, subjects_of, tmp_path):
    sales = sales.with_columns(
        pl.col("parcel_id").str.replace("P", "0"),
        pl.col("wall").replace("timber", "ไม้"),
        bedrooms=pl.when(pl.col("condition") > 2).then("bedrooms"),
    )
    WRITERS[name](sales, tmp_path / name)
    market, clean = read(tmp_path / name), read(sales)
    assert_frame_equal(
        market.sales.drop("source_row"), clean.sales.drop("source_row"), rel_tol=1e-10
    )
    assert market.schema.attributes == clean.schema.attributes
    found, expected = (subjects_of(source, clean.schema) for source in (tmp_path / name, sales))
    np.testing.assert_array_equal(found.attributes, expected.attributes)
    np.testing.assert_allclose(found.lat, expected.lat, rtol=1e-10)
    assert (found.parcel_id, found.problems) == (expected.parcel_id, {})


def test_no_format_needs_pyarrow_or_pandas(sales, tmp_path):
    names = ["a.xlsx", "a.duckdb", "a.gpkg", "a.parquet"]
    for name in names:
        WRITERS[name](sales, tmp_path / name)
    script = (
        "import sys; sys.modules.update(pyarrow=None, pandas=None)\n"
        "import comps, comps.inputs.subjects; assert 'polars' not in sys.modules\n"
        "from comps.inputs.market import read_market\n"
        "assert not {'pyogrio', 'shapely', 'pyproj', 'fastexcel'} & set(sys.modules)\n"
        "for path in sys.argv[1:]:\n"
        "    read_market(path, None, comps.Reading(where='price > 0'), comps.Settings())"
    )
    subprocess.run([sys.executable, "-c", script, *(tmp_path / n for n in names)], check=True)


@pytest.mark.parametrize("name", ["two.xlsx", "two.duckdb", "two.gpkg"])
def test_one_of_several_tables_is_named_or_asked_for(name, sales, read, tmp_path):
    path, tables = tmp_path / name, {"north": sales, "south": sales.head(60)}
    tables["parcels"] = sales.drop("sale_id", "date", "price").unique("parcel_id").head(7)
    if name.endswith("gpkg"):
        for layer, frame in tables.items():
            write_layer(frame, path, layer=layer)
    else:
        (write_workbook if name.endswith("xlsx") else write_database)(path, **tables)
    with pytest.raises(CompsError, match=rf"several \w+: .*south.*{name}#north"):
        read(path)
    with pytest.raises(CompsError, match="Did you mean south"):
        read(f"{path}#sout")
    market = read(f"{path}#South", path)
    assert (market.sales.height, market.parcels.height) == (60, 7)


def test_a_workbook_row_keeps_its_number_and_its_numbers(sales, read, tmp_path):
    commas = pl.all().cast(pl.String).str.replace(".", ",", literal=True)
    frame = sales.with_columns(sales.select("lat", "lon").select(commas)).with_columns(
        sales["price"].clone().scatter(2, None), slope=pl.col("bedrooms") + 0.125
    )
    write_workbook(tmp_path / "a.xlsx", Sales=frame)
    market = read(tmp_path / "a.xlsx")
    assert market.rejected.select("source_row", "reason").rows() == [(7, "no price")]
    assert (market.sales["slope"] == market.sales["bedrooms"] + 0.125).all()


def test_polygons_give_a_point_inside_and_the_area(sales, read, tmp_path):
    lots = squares(sales)
    # A courtyard puts the centre outside the lot.
    lots[0] = lots[0].difference(lots[0].centroid.buffer(5, cap_style="square"))
    write_layer(sales.select("sale_id", "date", "price"), tmp_path / "a.gpkg", lots, UTM)
    market = read(tmp_path / "a.gpkg")
    found = market.sales.sort("sale_id")
    assert shapely.contains(lots, moved(points(found), "EPSG:4326", UTM)).all()
    assert found["polygon_area_m2"].to_numpy() == pytest.approx(shapely.area(lots), rel=2e-3)
    assert (market.schema.per_area, market.schema.price_unit) == (True, "square metre")


@pytest.mark.parametrize("name", ["a.shp", "a.geojson", "a.gpkg"])
def test_projected_shapes_with_no_projection_need_one(name, sales, read, tmp_path):
    write_layer(sales, tmp_path / name, squares(sales), None)
    with pytest.raises(CompsError, match="--crs"):
        read(tmp_path / name)
    market = read(tmp_path / name, crs=UTM)
    assert market.sales["lat"].to_list() == pytest.approx(read(sales).sales["lat"].to_list())
    assert market.schema.modelled == read(sales).schema.modelled


def test_a_misspelt_feature_is_not_lost_unseen(sales, read, tmp_path):
    write_layer(sales, path := tmp_path / "a.geojson")
    path.write_text(path.read_text().replace('"Feature"', '"feature"', 1))
    with pytest.raises(CompsError, match="1 of 80 features lack"):
        read(path)


def test_a_feature_with_no_shape_has_no_position(sales, read, tmp_path):
    shapes = points(sales)
    shapes[:3] = [None, shapely.Point(0, 0), shapely.Polygon()]
    write_layer(sales, tmp_path / "a.gpkg", shapes)
    assert read(tmp_path / "a.gpkg").rejected["reason"].to_list() == ["no position"] * 3


@pytest.mark.parametrize("name", [name for name in WRITERS if name.startswith("a.")])
@pytest.mark.parametrize("kept", [0, 0.3])
def test_a_file_cut_short_gets_a_message(name, kept, sales, read, tmp_path):
    WRITERS[name](sales, path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(CompsError, match=name):
        read(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (",".join(f"c{at}" for at in range(2001)), "2,001 columns; the limit is 2,000"),
        ("lat,lon,price,note\n1,2,3,ok\n1,2,3," + "x" * 300_000, "note in row 3 is over the limit"),
        ("x" * 300_000, "over the limit of 100,000 bytes"),
    ],
    ids=["columns", "a cell", "a header"],
)
def test_input_past_a_limit_is_refused(content, message, read, save):
    with pytest.raises(CompsError, match=message):
        read(save(content))


@pytest.mark.parametrize("word", ["béton", "£ band", "120 m²", "São João", "Luë Tîlö-Façnölä"])
@pytest.mark.parametrize("cells", [1, 30])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-be"])
def test_a_few_western_accents_are_read_as_such(sales, read, save, word, cells, encoding):
    wall = pl.when(pl.int_range(pl.len()) < cells).then(pl.lit(word)).otherwise("wall")
    text = sales.with_columns(wall=wall).write_csv()
    assert word in read(save(text.encode(encoding))).sales["wall"]


def test_a_row_that_the_file_ends_within_is_rejected(sales, read, save):
    text = sales.write_csv().rstrip("\n")
    assert read(save(text.encode())).rejected.is_empty()
    cut = read(save(text.rsplit(",", 3)[0].encode())).rejected
    assert cut["source_row", "reason"].rows() == [(sales.height + 1, "the file ends within it")]


def test_an_accent_far_into_a_file_is_read_or_refused_but_never_mangled(sales, read, save):
    text = (
        sales.write_csv() + "\n" * 300_000 + "S9,P9,41.2,-96.6,2024-05-02,300000,1,1,1,1,1,1,béton"
    )
    path = save(text.encode("cp1252"))
    assert "béton" in read(path).sales["wall"]
    with pytest.raises(CompsError, match="Name the right --encoding"):
        read(path, encoding="utf-8")
