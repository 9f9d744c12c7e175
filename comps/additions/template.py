"""An empty label layer whose form, in QGIS, offers the classes and confidences as lists."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pyogrio.raw

from comps.additions.labels import CONFIDENCES
from comps.files import replacing
from comps.inputs.projections import DEGREES

CLASSES = ("extension", "garage", "shed", "deck", "pool")
_SCHEMA = "http://www.geopackage.org/spec121/#extension_schema"
# The tables of GeoPackage's schema extension, which GDAL shows as coded field domains.
_DOMAIN_TABLES = """
CREATE TABLE gpkg_data_columns (
    table_name TEXT NOT NULL, column_name TEXT NOT NULL, name TEXT, title TEXT, description TEXT,
    mime_type TEXT, constraint_name TEXT, PRIMARY KEY (table_name, column_name));
CREATE TABLE gpkg_data_column_constraints (
    constraint_name TEXT NOT NULL, constraint_type TEXT NOT NULL, value TEXT, min NUMERIC,
    min_is_inclusive BOOLEAN, max NUMERIC, max_is_inclusive BOOLEAN, description TEXT,
    UNIQUE (constraint_name, constraint_type, value));
"""


def write_template(out: Path, classes: Sequence[str]) -> None:
    choices = {"class": dict.fromkeys(classes), "confidence": CONFIDENCES}
    nothing, fields = np.empty(0, object), [*choices, "note"]
    with replacing(out) as draft:
        pyogrio.raw.write(
            draft,
            nothing,
            [nothing] * len(fields),
            fields,
            layer="labels",
            geometry_type="MultiPolygon",
            crs=DEGREES,
            dataset_options={"VERSION": "1.2"},
        )
        with closing(sqlite3.connect(draft)) as database, database:
            database.executescript(_DOMAIN_TABLES)
            database.executemany(
                "INSERT INTO gpkg_extensions VALUES (?, NULL, 'gpkg_schema', ?, 'read-write')",
                [("gpkg_data_columns", _SCHEMA), ("gpkg_data_column_constraints", _SCHEMA)],
            )
            database.executemany(
                "INSERT INTO gpkg_data_columns (table_name, column_name, constraint_name) "
                "VALUES ('labels', ?, ?)",
                [(field, field) for field in choices],
            )
            database.executemany(
                "INSERT INTO gpkg_data_column_constraints "
                "(constraint_name, constraint_type, value, description) VALUES (?, 'enum', ?, ?)",
                [(field, word, word) for field, words in choices.items() for word in words],
            )
