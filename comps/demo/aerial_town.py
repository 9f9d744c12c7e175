"""A generated town that can be seen from the air, where gardens and additions move prices."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pyogrio.raw
import shapely

from comps.additions.detections import COLUMNS, Detections
from comps.additions.ground import area_m2, zone_of
from comps.demo.grounds import KINDS, Grounds, draw_grounds, polygons
from comps.demo.orthophoto import write_orthophoto
from comps.demo.scenery import Coat, coats
from comps.demo.streets import LOT_DEPTH_M, Lots, Plan, draw_plan
from comps.demo.town import CENTRE, YEARS, draw_homes, draw_sales
from comps.inputs.projections import DEGREES, moved, projection

CAPTURED = date(2025, 5, 15)
GARDEN_WORTH = 0.06
_RECENT_SHARE = 0.15  # Of the additions: those built in the years of the sales.
_BLOCKS_PER_NEIGHBOURHOOD = 12
_CRS = zone_of(CENTRE[1])
_ORIGIN = complex(*np.round(projection(DEGREES, _CRS)(*CENTRE[::-1])))


@dataclass(frozen=True)
class AerialTown:
    """`additions` has `parcel_id`, `class`, `area_m2`, `built` and its `worth` in log price."""

    sales: pl.DataFrame
    parcels: pl.DataFrame
    additions: pl.DataFrame
    plan: Plan
    lots: Lots
    grounds: Grounds
    seed: int

    def true_detections(self) -> Detections:
        """What a faultless detector would find in the orthophoto."""
        table = self.additions.with_columns(score=1.0, capture_date=CAPTURED, saturated=False)
        low, high = self.grounds.frame
        corners = [low, complex(high.real, low.imag), high, complex(low.real, high.imag)]
        return Detections(
            table.select(COLUMNS.names()),
            in_degrees(self.grounds.additions.rings),
            list(KINDS),
            {CAPTURED: in_degrees(np.array(corners))},
        )

    def write_maps(self, folder: Path) -> None:
        """The lots, the houses' footprints, labels, and the built-up blocks that those cover."""
        blocks = self.plan.blocks(0)[~self.plan.is_park]
        for name, rings, columns in (
            ("lots", self.lots.rings, self.parcels.select("parcel_id")),
            ("footprints", self.grounds.houses, pl.DataFrame()),
            ("labels", self.grounds.additions.rings, self.additions.select("class")),
            ("labelled", blocks, pl.DataFrame()),
        ):
            pyogrio.raw.write(
                folder / f"{name}.gpkg",
                shapely.to_wkb(polygons(rings + _ORIGIN)),
                [column.to_numpy() for column in columns],
                columns.columns,
                geometry_type="Polygon",
                crs=_CRS,
            )

    def write_orthophoto(self, path: Path) -> None:
        painted = coats(self.plan, self.lots, self.grounds, np.random.default_rng(self.seed))
        placed = [Coat(rings + _ORIGIN, colours) for rings, colours in painted]
        low, high = self.grounds.frame
        write_orthophoto(path, placed, (low + _ORIGIN, high + _ORIGIN), _CRS, CAPTURED)


def in_degrees(rings: np.ndarray) -> np.ndarray:
    return moved(polygons(rings + _ORIGIN), _CRS, DEGREES)


def generate_aerial_town(sales: int, parcels: int | None = None, *, seed: int = 0) -> AerialTown:
    """It has about so many parcels: by default, a quarter more than the sales."""
    random = np.random.default_rng(seed)
    plan = draw_plan(parcels or sales * 5 // 4, random)
    block, _ = plan.sites()
    km, neighbourhood = (
        plan.lots(np.ones(len(block))).gate / 1000,
        block // _BLOCKS_PER_NEIGHBOURHOOD,
    )
    homes = draw_homes(km.real, km.imag, neighbourhood, neighbourhood.max() + 1, random)
    # Bounded shares leave every lot room for a house and a drive.
    lots = plan.lots(np.sqrt(homes.lot_m2.clip(330, 620)))
    homes = homes._replace(lot_m2=area_m2(in_degrees(lots.rings)).round())
    grounds = draw_grounds(plan, lots, homes.living_m2, random)
    middle = lots.at(0, LOT_DEPTH_M / 2)[:, 0] + _ORIGIN
    roll = homes.roll(*projection(_CRS, DEGREES)(middle.real, middle.imag)[::-1])
    additions = _priced_additions(grounds, roll["parcel_id"], random)
    bare = homes.log_value() + GARDEN_WORTH * grounds.garden

    def log_value(rows: np.ndarray, dates: np.ndarray) -> np.ndarray:
        sold = pl.DataFrame({"parcel_id": roll["parcel_id"][rows], "date": dates}).with_row_index()
        standing = sold.join(additions, "parcel_id").filter(pl.col("built") <= pl.col("date"))
        return bare[rows] + np.bincount(standing["index"], standing["worth"], len(rows))

    deeds = draw_sales(roll, log_value, sales, random)
    return AerialTown(deeds, roll, additions, plan, lots, grounds, seed)


def _priced_additions(
    grounds: Grounds, parcel_ids: pl.Series, random: np.random.Generator
) -> pl.DataFrame:
    rings, kinds, lots = grounds.additions
    areas = area_m2(in_degrees(rings))
    worth, usual_m2 = np.array([(KINDS[k].worth, KINDS[k].usual_m2) for k in kinds]).T
    age_days = random.integers(round(365 * YEARS / _RECENT_SHARE), size=len(lots))
    return pl.DataFrame(
        {
            "parcel_id": parcel_ids[lots],
            "class": kinds,
            "area_m2": areas.round(2),
            "built": np.datetime64(CAPTURED) - age_days.astype("timedelta64[D]"),
            "worth": worth * np.sqrt(areas / usual_m2),
        }
    )
