"""The count and area of each class on each parcel that the imagery showed."""

import numpy as np
import polars as pl
import shapely

from comps.additions.coverage import dates_at, extent, share_within
from comps.additions.detections import Detections
from comps.additions.ground import by_zone, nearest
from comps.additions.parcels import Parcels
from comps.errors import CompsError
from comps.inputs.projections import DEGREES, moved
from comps.progress import log

_BOUNDARY_ERROR_M = 2.0
_AROUND_POINT_M = 10.0
_OBSERVED_SHARE = 0.9


def parcel_attributes(
    found: Detections, parcels: Parcels, footprints: np.ndarray | None, reach_m: float
) -> pl.DataFrame:
    """A row for each observed parcel, in the parcels' order. Zero means that none was there."""
    owner = _owners(found.shapes, parcels.shapes, footprints, reach_m)
    if strays := (owner < 0).sum():
        log.info(f"{strays:,} of {len(found):,} additions belong to no parcel.")
    seen = pl.DataFrame(
        {
            "parcel_id": parcels.ids,
            "share": share_within(extent(found.coverage), _lots(parcels.shapes)),
            "searched": _searched(found, parcels.shapes, owner, footprints, reach_m),
            "capture_date": pl.Series(dates_at(found.coverage, parcels.shapes), dtype=pl.Date),
        }
    )
    observed = (
        seen.group_by("parcel_id", maintain_order=True)
        .agg(pl.min("share"), pl.max("searched", "capture_date"))
        .filter(pl.col("share") >= _OBSERVED_SHARE, "searched")
        .drop("share", "searched")
    )
    if not observed.height:
        raise CompsError("No parcel lies on the ground that was seen. Check the files and --crs.")
    log.info(f"{observed.height:,} of {parcels.ids.n_unique():,} parcels were observed.")
    owned = found.where(owner >= 0).table.with_columns(parcels.ids.gather(owner[owner >= 0]))
    sums = {}
    for kind in found.classes:
        chosen = pl.col("class") == kind
        sums[f"{kind}_count"] = chosen.sum().cast(pl.Int64)
        sums[f"{kind}_m2"] = pl.col("area_m2").filter(chosen).sum().round(1)
    totals = owned.group_by("parcel_id").agg(**sums)
    return observed.join(totals, "parcel_id", "left", maintain_order="left").fill_null(0)


def _searched(
    found: Detections,
    parcels: np.ndarray,
    owner: np.ndarray,
    footprints: np.ndarray | None,
    reach_m: float,
) -> np.ndarray:
    """The filter drops whatever stands by an unmapped house, so finding none there says nothing."""
    if found.within_m is None:
        return np.ones(len(parcels), bool)
    if footprints is None:
        log.warning(
            "The detections were filtered by footprints. Give the same --footprints, or a house "
            "that they lack will count as having no additions."
        )
        return np.ones(len(parcels), bool)
    searched, is_point = np.isin(np.arange(len(parcels)), owner), shapely.area(parcels) == 0
    for kind, limit_m in ((is_point, reach_m), (~is_point, 0)):
        searched[kind] |= nearest(parcels[kind], footprints, limit_m) >= 0
    return searched


def _lots(shapes: np.ndarray) -> np.ndarray:
    """The ground that must have been seen: the polygon, or a disc around the point."""
    lots, points = shapes.copy(), np.flatnonzero(shapely.area(shapes) == 0)
    for zone, rows in by_zone(shapes[points]):
        discs = shapely.buffer(
            moved(shapes[points[rows]], DEGREES, zone), _AROUND_POINT_M, quad_segs=2
        )
        lots[points[rows]] = moved(discs, zone, DEGREES)
    return lots


def _owners(
    shapes: np.ndarray, parcels: np.ndarray, footprints: np.ndarray | None, reach_m: float
) -> np.ndarray:
    """The row of each shape's parcel, or -1.

    It is the polygon that holds most of the shape; else the parcel of the nearest footprint; else,
    with no footprint in reach, the nearest point.
    """
    owner = np.full(len(shapes), -1)
    rows, holders = shapely.STRtree(parcels).query(shapes, "intersects")
    held = shapely.area(shapely.intersection(shapes[rows], parcels[holders]))
    for pair in np.lexsort((-holders, held))[(held == 0).sum() :]:
        owner[rows[pair]] = holders[pair]
    left = np.flatnonzero(owner < 0)
    if footprints is not None:
        house = nearest(shapes[left], footprints, reach_m)
        owner[left[house >= 0]] = _owners(footprints[house[house >= 0]], parcels, None, reach_m)
        left = left[house < 0]
    # Beyond a polygon lies someone else's land, whether or not the file lists it.
    is_point = shapely.area(parcels) == 0
    for kind, limit_m in ((is_point, reach_m), (~is_point, min(reach_m, _BOUNDARY_ERROR_M))):
        near = nearest(shapes[left], parcels[kind], limit_m)
        owner[left[near >= 0]] = np.flatnonzero(kind)[near[near >= 0]]
    return owner
