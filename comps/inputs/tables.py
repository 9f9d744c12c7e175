"""A file of any format, or a frame, as a table of cells with nothing interpreted yet."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from comps.errors import CompsError
from comps.inputs.composites import with_positions_from_text, with_sale_month, with_thai_area
from comps.inputs.delimited import read_delimited
from comps.inputs.grids import Table, frame_table, refuse_long_cells, refuse_too_wide
from comps.inputs.parts import Part, split_part

# A path, a polars frame or a pandas frame.
Source: TypeAlias = Any

MAX_UNPACKED_BYTES = 2**31
_VECTORS = (".geojson", ".json", ".geojsonl", ".gpkg", ".shp", ".fgb")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".ods")
_OLD_WORKBOOK, _ZIP, _GZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04", b"\x1f\x8b"


def read_table(
    source: Source, name: str, encoding: str | None = None, crs: str | None = None
) -> Table:
    """Read a file or a frame. `crs` serves for shapes that come with no projection.

    `name` stands for a frame in messages, and picks the sheet, layer or table that is called so.
    """
    if isinstance(source, str | Path):
        table = _from_file(split_part(source, name), encoding, crs)
    elif isinstance(source, pl.DataFrame | pl.LazyFrame):
        table = frame_table(name, source.lazy().collect())
    elif type(source).__module__.startswith(("pandas", "geopandas")) and source.ndim == 2:
        source = source.reset_index() if any(source.index.names) else source
        crs = crs or (str(source.crs) if getattr(source, "crs", None) else None)
        table = frame_table(name, pl.DataFrame([_from_pandas(*item) for item in source.items()]))
    else:
        raise CompsError(f"{name} must be a path, or a polars or pandas frame.")
    table = with_positions_from_text(table, crs)
    refuse_long_cells(table)
    return with_sale_month(with_thai_area(table))


def _from_file(part: Part, encoding: str | None, crs: str | None) -> Table:
    try:
        return _by_format(part, encoding, crs)
    except (pl.exceptions.PolarsError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        reason = str(error).splitlines()[0]
        raise CompsError(
            f"{part.path.name}: damaged or cut short ({reason}). Export it again."
        ) from None
    except OSError as error:
        raise CompsError(f"{part.path}: {error.strerror or error}. Check the path.") from None


def _by_format(part: Part, encoding: str | None, crs: str | None) -> Table:
    """The first bytes decide where they can, since an export called .xls is often plain text."""
    path, suffix = part.path, part.path.suffix.lower()
    with path.open("rb") as file:
        start = file.peek(16)[:16]
        if suffix in _VECTORS:
            return _from_vectors(part, encoding, crs)
        if start[8:12] == b"DUCK":
            from comps.inputs.databases import read_database

            return frame_table(*read_database(part))
    if suffix in (".dbf", ".shx", ".prj"):
        raise CompsError(f"{path.name} is one part of a Shapefile. Give {path.stem}.shp.")
    content = path.read_bytes()
    if suffix == ".zip":
        return _from_archive(part, content, encoding, crs)
    if start.startswith((_OLD_WORKBOOK, _ZIP)) or suffix in _WORKBOOKS:
        from comps.inputs.workbooks import read_workbook

        return read_workbook(part, content)
    if part.wanted:
        raise CompsError(f"{path.name} holds one table. Leave out #{part.wanted}.")
    if start.startswith(b"PAR1") or suffix.endswith("parquet"):
        refuse_too_wide(path.name, len(pl.read_parquet_schema(content)))
        if "geo" in pl.read_parquet_metadata(content):
            return _from_vectors(part, encoding, crs)
        return frame_table(path.name, pl.read_parquet(content))
    if start.lstrip().lower().startswith((b"<html", b"<!doctype", b"<table", b"<?xml")):
        raise CompsError(f"{path.name} is HTML or XML. Open it, and save it as .xlsx or .csv.")
    if start.startswith(_GZIP):
        content = _unpacked(path, gzip.GzipFile(fileobj=io.BytesIO(content)))
    return read_delimited(path.name, content, encoding)


def _from_archive(part: Part, content: bytes, encoding: str | None, crs: str | None) -> Table:
    archive = zipfile.ZipFile(io.BytesIO(content))
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    if shapefiles := [name for name in names if name.lower().endswith(".shp")]:
        return _from_vectors(part, encoding, crs, folder=shapefiles[0].rpartition("/")[0])
    tables = [name for name in names if name.lower().endswith((".csv", ".tsv"))]
    if len(tables) != 1 or archive.getinfo(tables[0]).flag_bits & 1:
        raise CompsError(f"{part.path.name}: unzip it, and give the file that holds the table.")
    return read_delimited(part.path.name, _unpacked(part.path, archive.open(tables[0])), encoding)


def _unpacked(path: Path, stream: Any) -> bytes:
    content: bytes = stream.read(MAX_UNPACKED_BYTES)
    if stream.read(1):
        raise CompsError(f"{path.name} unpacks to over the limit of 2 GiB. Unpack it first.")
    return content


def _from_vectors(
    part: Part, encoding: str | None, crs: str | None, folder: str | None = None
) -> Table:
    from comps.inputs.geometry import with_geometry
    from comps.inputs.vectors import read_layer

    name, features = read_layer(part, encoding, folder)
    return with_geometry(frame_table(name, features.columns), features.shapes, features.crs, crs)


def _from_pandas(header: object, column: Any) -> pl.Series:
    if column.dtype.kind in "iuf":
        whole = column.dtype.kind != "f" and not column.hasnans
        return pl.Series(str(header), column.to_numpy("int64" if whole else "float64"))
    texts = [None if gap else str(cell) for cell, gap in zip(column, column.isna(), strict=True)]
    return pl.Series(str(header), texts, dtype=pl.String)
