"""Deeds that stand in several rows, each of which repeats the whole price."""

from collections.abc import Sequence

import polars as pl

from comps.inputs.sorting import repeated_rows
from comps.progress import log

SEVERAL_PARCELS = "deed with several parcels"
SEVERAL_BUILDINGS = "deed with several buildings"
COUNTED_ONCE = "part of a deed counted in another row"
SIDE_BY_SIDE = "same day and price as a neighbour, so probably one deed"
_NEIGHBOUR_DEGREES = 0.001  # About 100 m.
_MOST_SIDE_BY_SIDE = 0.25
_DEED = ("sale_id", "date", "price")


def merge_deeds(
    rows: pl.DataFrame, measures: Sequence[str], land_area: str | None
) -> tuple[pl.DataFrame, pl.Series]:
    """The rows, with each deed gathered into its main row, and why each other row is no sale.

    The main row has the most `measures`, as a house has beside its garage and its garden. The deed
    is one sale only if no other row contradicts it or describes as much on another parcel.
    """
    at = repeated_rows(rows, "sale_id")
    reasons = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    if not len(at):
        return rows, reasons
    given = [pl.when(pl.col(name) != 0).then(name) for name in measures]
    parts = rows[at].select(
        *_DEED,
        "lat",
        "lon",
        at=pl.Series(at),
        place=pl.coalesce("parcel_id", pl.format("{},{}", "lat", "lon")),
        area=pl.col(land_area) if land_area else pl.lit(None, pl.Float64),
        again=~pl.struct(pl.exclude("source_row")).is_first_distinct(),
        fullness=pl.sum_horizontal(pl.lit(0), *(measure.is_not_null() for measure in given)),
        contradicted=pl.any_horizontal(
            pl.lit(False), *((m.min() != m.max()).over(_DEED).fill_null(False) for m in given)
        ),
    )
    fullest = pl.col("fullness") == pl.max("fullness")
    deeds = parts.group_by(_DEED).agg(
        main=pl.col("at").filter(fullest).first(),
        places=pl.col("place").drop_nulls().n_unique(),
        rivals=pl.col("place").filter(fullest).drop_nulls().n_unique() > 1,
        several=pl.any("contradicted"),
        # A parcel's area is repeated for each building on it.
        whole_area=pl.when(pl.count("area") > 0).then(pl.col("area").unique().sum()),
        any_lat=pl.col("lat").drop_nulls().first(),
        any_lon=pl.col("lon").drop_nulls().first(),
    )
    parts = parts.join(deeds, on=_DEED, nulls_equal=True, maintain_order="left").with_columns(
        reason=pl.when(pl.col("rivals") | (pl.col("several") & (pl.col("places") > 1)))
        .then(pl.lit(SEVERAL_PARCELS))
        .when("several")
        .then(pl.lit(SEVERAL_BUILDINGS))
        .when("again")
        .then(pl.lit("duplicate"))
        .when(pl.col("at") != pl.col("main"))
        .then(pl.lit(COUNTED_ONCE))
    )
    main = parts.filter(pl.col("reason").is_null())
    gathered = {name: main[name].fill_null(main[f"any_{name}"]) for name in ("lat", "lon")}
    gathered |= {land_area: main["whole_area"]} if land_area else {}
    rows = rows.with_columns(rows[n].clone().scatter(main["at"], c) for n, c in gathered.items())
    return rows, reasons.scatter(at, parts["reason"])


def side_by_side(rows: pl.DataFrame, source: str) -> pl.Series:
    """With no sale ids, the only sign of one deed: neighbours sold on one day for one price."""
    found = pl.repeat(False, rows.height, eager=True)
    # Where only the month or the year is known, such a likeness is mere chance.
    if rows["date"].gather_every(rows.height // 2000 + 1).dt.day().n_unique() < 4:
        return found
    at = repeated_rows(rows, "date", "price")
    alike = rows[at].select(
        "date",
        "price",
        "lat",
        "lon",
        at=pl.Series(at, dtype=pl.Int64),
        what=pl.coalesce(
            "parcel_id", pl.struct(pl.exclude("source_row", "sale_id")).hash().cast(str)
        ),
    )
    ordered = alike.drop_nulls().sort("date", "price", "lat", "lon")
    suspects = []
    # In order of latitude, a few strangers at most can stand between two neighbours.
    for step in (-3, -2, -1, 1, 2, 3):
        same = [pl.col(name) == pl.col(name).shift(step) for name in ("date", "price")]
        near = [pl.col(name).diff(step).abs() < _NEIGHBOUR_DEGREES for name in ("lat", "lon")]
        suspects.append(
            pl.all_horizontal(*same, *near, pl.col("what") != pl.col("what").shift(step))
        )
    paired = ordered.filter(pl.any_horizontal(suspects)).select("date", "price", "what")
    flagged = ordered.join(paired, on=paired.columns, how="semi")["at"]
    if len(flagged) > _MOST_SIDE_BY_SIDE * rows.height and _like_a_price_list(rows, flagged):
        log.warning(
            f"{source}: {len(flagged):,} rows share their date and price with a neighbour, and are "
            "taken as separate. If they are parts of deeds, name the deed with --column sale_id=."
        )
        return found
    return found.scatter(flagged, True)


def _like_a_price_list(rows: pl.DataFrame, flagged: pl.Series) -> bool:
    """Appraisals come many to a day, and value like lots alike. Deeds are spread over time."""
    return rows["date"][flagged].n_unique() < len(flagged) / 20
