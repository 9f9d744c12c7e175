"""Holds back a build that differs from the last by more than a night can explain."""

from typing import Any

import numpy as np

from comps.errors import RefusedError
from comps.features.frames import days, frame_to_properties
from comps.features.properties import row_keys, take
from comps.inputs.market import Market
from comps.inputs.subjects import Subjects
from comps.model.model import territory_cells
from comps.store.builds import Build
from comps.tasks import in_threads
from comps.valuation.batch import Options, stored_images, value_batch

_MOST_SHRINKAGE = 0.1
_MOST_LOST_SHARE = 0.3
_MOST_SHIFT = 0.05  # Of the median value, beyond what the dates between two builds explain.
_SHIFT_PER_YEAR = 0.25
_MOST_ERROR_RATIO = 1.35
_PROBES = 300
_FEWEST_PROBES = 20
_ADVICE = "The last build still answers. Check the input; if it is right, run again with --force."


def _refuse(reason: str) -> RefusedError:
    return RefusedError(f"Not published: {reason}. {_ADVICE}")


def check_input(earlier: Build, market: Market) -> None:
    """Other sales in another territory are a new market, which nothing compares with."""
    sample, known = (
        market.sales.gather_every(market.sales.height // _PROBES + 1),
        earlier.pool.sales,
    )
    sold = frame_to_properties(sample, market.schema, days(sample))
    if np.isin(territory_cells(sold), earlier.model.territory).mean() < 0.5:
        deeds = row_keys(sold.day, sample["price"].to_numpy())
        if np.isin(deeds, row_keys(known.properties.day, known.price)).mean() < 0.9:
            return
        raise _refuse("the same sales now lie elsewhere, as if their coordinates were misread")
    now, before = census(market), earlier.manifest["census"]
    for what in ("sales", "parcels", "rows of the parcels file"):
        if now[what] < (1 - _MOST_SHRINKAGE) * before[what]:
            raise _refuse(f"there are {now[what]:,} {what}, and there were {before[what]:,}")
    for what in sorted(now["shares"].keys() & before["shares"].keys()):
        if (share := now["shares"][what]) < (was := before["shares"][what]) - _MOST_LOST_SHARE:
            raise _refuse(f"the share of {what} fell from {was:.0%} to {share:.0%}")


def census(market: Market) -> dict[str, Any]:
    """What tomorrow's input is compared with."""
    sales, listed = market.sales, int(market.parcels["in_parcels_file"].sum())
    files = {"sales": sales} | ({"parcels": market.parcels.head(listed)} if listed else {})
    shares = {
        f"{name} with {attribute.name}": rows[attribute.name].count() / rows.height
        for name, rows in files.items()
        for attribute in market.schema.modelled
    }
    if listed and (named := sales["parcel_id"].count()):
        unlisted = market.parcels.height - listed
        shares["sold parcels whose ids are in the parcels file"] = 1 - unlisted / named
    counts = {"sales": sales.height, "parcels": market.parcels.height}
    return counts | {"rows of the parcels file": listed, "shares": shares}


def usual_error(build: Build) -> float:
    """The median error of the model alone, on prices that it had not seen."""
    return float(np.expm1(np.median(np.abs(build.pool.residual))))


def _values(build: Build, like: Build) -> np.ndarray:
    """Of some properties that sold in `like`, as `build` knows them, on `like`'s default date."""
    sales = like.pool.sales
    sales = take(sales, slice(None, None, len(sales.price) // _PROBES + 1))
    count, own = len(sales.price), sales.properties
    shape = (count, len(build.model.schema.modelled))
    subjects = Subjects(
        lat=own.lat,
        lon=own.lon,
        day=np.full(count, like.register.today, np.int32),
        parcel_id=[name.decode() or None for name in sales.parcel_id.tolist()],
        sale_id=[name.decode() for name in sales.sale_id.tolist()],
        attributes=np.full(shape, np.nan, np.float32),
        new_category=np.zeros(shape, bool),
        problems={},
    )
    batch = value_batch(
        subjects, build.model, build.pool, build.register, Options(method="adjusted"), stored_images
    )
    return batch.valuations.value


def _evidence(build: Build) -> set[object]:
    """What the model values from. More of it may well halve the error."""
    imagery = build.imagery
    surveys = imagery.photos + imagery.maps if imagery else []
    return {*(attribute.name for attribute in build.model.schema.modelled), *surveys}


def check_values(earlier: Build, build: Build, *, force: bool) -> dict[str, float | None]:
    """Returns what was measured, as shares. Builds of different territory do not compare."""
    now, then = in_threads(lambda one: _values(one, earlier), [build, earlier])
    moved = np.log(now / then)
    moved, error, before = moved[np.isfinite(moved)], usual_error(build), usual_error(earlier)
    if len(moved) < _FEWEST_PROBES:
        return {"value_shift": None, "previous_error": before}
    shift, scatter = float(np.median(moved)), float(np.median(np.abs(moved - np.median(moved))))
    years = abs(build.pool.last_day - earlier.pool.last_day) / 365
    luck = 4 * before / np.sqrt(min(len(b.pool.residual) for b in (earlier, build)))
    if not force:
        if abs(shift) > _MOST_SHIFT + _SHIFT_PER_YEAR * min(years, 1) + luck:
            raise _refuse(f"the median value moved by {np.expm1(shift):+.1%}")
        if scatter > max(_MOST_SHIFT, before) + luck:
            raise _refuse(f"values moved by {scatter:.1%} against each other")
        leaks = error < before / 2 - luck and _evidence(build) <= _evidence(earlier)
        if error > _MOST_ERROR_RATIO * before + luck or leaks:
            raise _refuse(f"the model's median error went from {before:.1%} to {error:.1%}")
    return {"value_shift": float(np.expm1(shift)), "previous_error": before}
