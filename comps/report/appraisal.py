"""One answer as the page that an appraiser signs."""

from datetime import date
from functools import partial
from typing import Any

import numpy as np

from comps.database import connect, literal_path, read_sql
from comps.features.properties import NEVER
from comps.inputs.cells import day_number
from comps.inputs.schema import TEXT
from comps.report import grid
from comps.report.charts import Chart, Series, chart, date_axis, number_axis
from comps.report.maps import Frame, distance_text, markers, offsets_m
from comps.report.pages import render
from comps.report.repeating import repeating_command
from comps.store.builds import PARCELS, Build

_COMPASS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")
_MAP_PX, _OVERVIEW_PX = 420, 250
_LEAST_REACH_M = 120
_INDEX_DAYS = 3 * 365


def appraisal_page(answer: dict[str, Any], build: Build) -> str:
    """`answer` is `Answer.to_dict()`, and `build` the one that gave it."""
    return render("appraisal.html", appraisal_facts(answer, build))


def appraisal_facts(answer: dict[str, Any], build: Build) -> dict[str, Any]:
    """All that appraisal_body.html shows."""
    subject, day = answer["subject"], _day(answer["date"])
    comps = [
        comp
        | {
            "number": number,
            "compass": _COMPASS[round(comp["bearing_deg"] / 45) % 8] * (comp["distance_m"] >= 1),
            "net": grid.net_adjustment(comp),
            "gross": grid.gross_adjustment(comp),
        }
        for number, comp in enumerate(answer["comps"], 1)
    ]
    lat, lon = ([comp[name] for comp in comps] for name in ("lat", "lon"))
    centre = (subject["lat"], subject["lon"])
    reach_m = np.abs(offsets_m(*centre, lat, lon)).max() if comps else 1.5 * answer["radius_m"]
    close = Frame(*centre, 2.25 * max(float(reach_m), _LEAST_REACH_M), _MAP_PX)
    wide = Frame(*centre, max(2.2 * answer["radius_m"], close.side_m), _OVERVIEW_PX)
    sold, around = build.pool.sales.properties, build.pool.around(*centre, 0.71 * wide.side_m)
    earlier = around[sold.day[around] < day]
    return {
        "answer": answer,
        "subject": subject,
        "described": _carried_text(answer, build) | subject["attributes"],
        "comps": comps,
        "lines": grid.grid_lines(comps),
        "general_lines": grid.GENERAL_LINES,
        "money": partial(grid.money_text, beside=answer["value"] or build.pool.sales.price[0]),
        "distance": distance_text,
        "close": close,
        "wide": wide,
        "markers": markers(close, lat, lon),
        "comp_dots": wide.dots(np.array(lat), np.array(lon)),
        "sale_dots": [frame.dots(sold.lat[earlier], sold.lon[earlier]) for frame in (close, wide)],
        "adjusted": (adjusted := "unadjusted" not in answer["flags"]),
        "has_additions": bool(build.model.schema.addition_columns),
        "market": _market_chart(answer, build) if adjusted else None,
        "manifest": build.manifest,
        "threshold": build.model.settings.similarity_threshold,
        "command": repeating_command(answer["question"], answer["build"]),
        "review": False,
        **_pictures(answer, build, close),
    }


def _day(text: str | None) -> int:
    return NEVER if text is None else day_number(date.fromisoformat(text))


def _carried_text(answer: dict[str, Any], build: Build) -> dict[str, Any]:
    """The subject's address and the like. An answer leaves them out, to spare a query the scan."""
    schema, text = build.model.schema, {}
    names = [attribute.name for attribute in schema.attributes if attribute.kind == TEXT]
    if names and (parcel_id := answer["subject"]["parcel_id"]):
        parcels = literal_path(build.folder / f"{PARCELS}.parquet")
        wanted = {"parcels": parcels, "names": names, "parcel_id": parcel_id}
        with connect() as database:
            row = database.execute(read_sql("parcel_text"), wanted).fetchone()
            columns = [column[0] for column in database.description]
        text = dict(zip(columns, row, strict=True)) if row else {}
    given = answer["question"].get("attributes", {})
    text |= {schema.require(name).name: cell for name, cell in given.items()}
    return {name: text[name] for name in names if text.get(name) is not None}


def _pictures(answer: dict[str, Any], build: Build, frame: Frame) -> dict[str, Any]:
    """`chips` has the subject's and then each comparable's, or is empty if none has one."""
    if build.imagery is None:
        return {"chips": [], "backdrop": None, "unreadable": False}
    from comps.imagery.chips import Place
    from comps.report.pictures import Pictures

    subject, pictures = answer["subject"], Pictures(build, build.imagery)
    places = [
        Place(one["lat"], one["lon"], one["parcel_id"] or one["sale_id"], _day(one["date"]))
        for one in (subject | {"sale_id": None, "date": answer["date"]}, *answer["comps"])
    ]
    chips = pictures.chips(places, subject["image"])
    return {
        "chips": chips if any(chips) else [],
        "backdrop": pictures.backdrop(frame, places[0].day),
        "unreadable": pictures.unreadable,
    }


def _market_chart(answer: dict[str, Any], build: Build) -> Chart | None:
    market, last_sale = build.pool.market, build.pool.last_day
    if not answer["comps"] or answer["date"] is None or len(market.days) < 2:
        return None
    day, sold = _day(answer["date"]), [_day(comp["date"]) for comp in answer["comps"]]
    first, last = min(day - 30, *sold, max(day - _INDEX_DAYS, int(market.days[0]))), max(day, *sold)

    def series(name: str, days: np.ndarray, style: str, line: bool = True) -> Series:
        level = 100 * np.exp(market.level_on(days) - market.level_on(np.array(day)))
        return Series(name, days, level, style, line, dots=not line)

    # The usual valuation date is a day past the latest sale, which is no forecast to speak of.
    known_to = last if last <= last_sale + 1 else last_sale
    lines = [series("Index", np.linspace(first, known_to, 120), "s0")]
    if known_to < last:
        lines.append(series("Forecast", np.linspace(known_to, last, 30), "s0 dashed"))
    lines.append(series("Comparables sold", np.array(sold), "s1", line=False))
    levels = number_axis("", np.concatenate([one.y for one in lines]))
    return chart(date_axis(first, last), levels, lines, (_OVERVIEW_PX, 118))
