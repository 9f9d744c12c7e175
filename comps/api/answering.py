"""A valued batch of one, written out as an answer."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from comps.api.answer import Answer
from comps.api.notes import answer_notes
from comps.api.overrides import describe_overrides
from comps.database import connect, literal_path, read_sql
from comps.features.geo import bearing_deg
from comps.features.properties import take
from comps.imagery.looks import has_image
from comps.inputs.cells import day_date
from comps.inputs.schema import CATEGORY, TEXT, Schema
from comps.inputs.subjects import Subjects
from comps.store.builds import Build
from comps.valuation import flags
from comps.valuation.batch import Batch, Options, listed
from comps.valuation.itemising import itemise

_GIVEN_IMAGE = "The subject's picture was given with the question, and moves the imagery line."


def make_answer(
    asked: Subjects,
    batch: Batch,
    build: Build,
    options: Options,
    attributes: Mapping[str, Any],
    image: str | Path | None,
) -> Answer:
    radius_m = batch.limits.radius_m
    schema, subject, valued = build.model.schema, take(batch.subjects, 0), take(batch.valuations, 0)
    own, status, marks = subject.properties, flags.Status(int(valued.status)), int(valued.flags)
    names = np.array([attribute.name for attribute in schema.modelled], object)
    described = _attributes(own.attributes, schema)

    def money(amount: Any, decimals: int = batch.decimals) -> float | None:
        return round(float(amount), decimals) if status == flags.Status.OK else None

    return Answer(
        value=money(valued.value),
        low=money(valued.low),
        high=money(valued.high),
        fsd=money(valued.fsd, 4),
        value_per_area=money(valued.value) and _per_area(valued.value, own.attributes, schema),
        area_unit=schema.price_unit if schema.per_area else None,
        status=status.name.lower(),
        date=_date(own.day, schema),
        build=build.name,
        model=build.manifest["model"],
        radius_m=radius_m,
        subject={
            "parcel_id": batch.subjects.parcel_id[0].decode() or asked.parcel_id[0],
            "lat": float(own.lat),
            "lon": float(own.lon),
            "attributes": described,
            "attributes_from": flags.attributes_from(marks),
            "from_parcel": names[subject.lent].tolist(),
            "assumed": names[subject.guessed].tolist(),
            "has_image": bool(has_image(own.image)),
            "image": None if image is None else str(image),
        },
        flags=flags.flag_names(marks),
        notes=answer_notes(batch, build) + [_GIVEN_IMAGE] * (image is not None),
        overrides=describe_overrides(options, batch, described, build),
        question=_question(asked, options, attributes, image, _date(own.day, schema)),
        comparison=None,
        comps=_comparables(batch, build) if status == flags.Status.OK else [],
        history=_history(subject.parcel_key, int(subject.before_day), build),
    )


def _question(
    asked: Subjects,
    options: Options,
    attributes: Mapping[str, Any],
    image: str | Path | None,
    date: str | None,
) -> dict[str, Any]:
    """The arguments of Index.query that were given, in types that JSON has."""
    point = {"lat": asked.lat[0], "lon": asked.lon[0]} if np.isfinite(asked.lat[0]) else {}
    given = point | {
        "parcel": asked.parcel_id[0],
        "attributes": {name: str(cell) for name, cell in attributes.items() if cell is not None},
        "as_of": date,
        "image": image and str(image),
    }
    for name, option in options._asdict().items():
        given[name] = listed(option) if Options._field_defaults[name] == () else option
    plain = {n: one.item() if isinstance(one, np.generic) else one for n, one in given.items()}
    return {n: one for n, one in plain.items() if one not in (None, [], {}) and one is not False}


def _per_area(price: Any, attributes: np.ndarray, schema: Schema) -> float | None:
    if schema.area_column is None:
        return None
    return float(
        f"{price / (float(attributes[schema.area_column]) * schema.price_units_per_area):.8g}"
    )


def _date(day: Any, schema: Schema) -> str | None:
    return day_date(day).isoformat() if schema.dated else None


def _attributes(values: np.ndarray, schema: Schema) -> dict[str, Any]:
    shown: dict[str, Any] = {}
    for attribute, value in zip(schema.modelled, values, strict=True):
        if math.isnan(value):
            shown[attribute.name] = None
        elif attribute.kind == CATEGORY:
            shown[attribute.name] = attribute.levels[int(value)]
        else:
            # Through text, so that a float32 comes out as the short number that was written.
            shown[attribute.name] = float(str(value))
    return shown


def _sale(row: int, build: Build) -> dict[str, Any]:
    sales = build.pool.sales
    return {
        "sale_id": sales.sale_id[row].decode(),
        "parcel_id": sales.parcel_id[row].decode() or None,
        "date": _date(sales.properties.day[row], build.model.schema),
        "price": float(sales.price[row]),
    }


def _comparables(batch: Batch, build: Build) -> list[dict[str, Any]]:
    schema, sold = build.model.schema, build.pool.sales.properties
    found = take(batch.valuations.comparables, 0)
    found = take(found, found.row >= 0)
    lines = found.adjustments._asdict()
    per_log, total = lines.pop("money_per_log"), lines.pop("attributes")
    if batch.valuations.flags[0] & flags.Flag.UNADJUSTED.value:
        itemised = total[:, None] * (np.arange(len(schema.modelled)) == schema.area_column)
    else:
        itemised = per_log[:, None] * itemise(
            batch.subjects, sold.attributes[found.row], build.model
        )
    lines |= dict(zip((a.name for a in schema.modelled), itemised.T, strict=True))
    amounts = np.column_stack(list(lines.values())).round(batch.decimals).tolist()
    text, own, limits = (
        _carried_text(found.row.tolist(), build),
        batch.subjects.properties,
        batch.limits,
    )
    bearings = bearing_deg(own.lat, own.lon, sold.lat[found.row], sold.lon[found.row])
    breaks = {
        row: limits.judgement.broken_rules(
            batch.subjects.seekers(), row, metres > limits.radius_m, build.pool, schema
        )
        for row, metres in zip(found.row.tolist(), found.distance_m, strict=True)
        if row in limits.judgement.pinned
    }
    return [
        {
            **_sale(row, build),
            "lat": float(sold.lat[row]),
            "lon": float(sold.lon[row]),
            "distance_m": round(float(found.distance_m[rank]), 1),
            "bearing_deg": round(float(bearings[rank])) % 360,
            "price_per_area": _per_area(build.pool.sales.price[row], sold.attributes[row], schema),
            "pinned": row in breaks,
            "breaks": breaks.get(row, []),
            "similarity": round(float(found.similarity[rank]), 4),
            "weight": float(found.weight[rank]),
            "adjusted_price": round(float(found.adjusted_price[rank]), batch.decimals),
            "adjustments": {
                n: amount for n, amount in zip(lines, amounts[rank], strict=True) if amount
            },
            "attributes": _attributes(sold.attributes[row], schema) | text.get(row, {}),
        }
        for rank, row in enumerate(found.row.tolist())
    ]


def _carried_text(rows: list[int], build: Build) -> dict[int, dict[str, Any]]:
    names = [a.name for a in build.model.schema.attributes if a.kind == TEXT]
    if not names:
        return {}
    path = literal_path(build.folder / "sales.parquet")
    wanted = {"sales": path, "names": names, "rows": rows, "first": min(rows), "last": max(rows)}
    with connect() as database:
        found = database.execute(read_sql("sale_text"), wanted).fetchall()
    return {row: dict(zip(names, cells, strict=True)) for row, *cells in found}


def _history(key: np.ndarray, before_day: int, build: Build) -> list[dict[str, Any]]:
    sold = build.register.sold
    own = slice(*sold.span(key))
    earlier = sold.source[own][sold.records.properties.day[own] < before_day]
    return [_sale(row, build) for row in earlier.tolist()]
