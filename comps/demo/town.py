"""Generates parcels and sales whose prices follow known rules. None of it is real."""

from collections.abc import Callable
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from comps.features.geo import EARTH_RADIUS_M

CENTRE = (41.2, -96.6)
LAST_DAY = date(2025, 6, 30)
YEARS, YEARLY_GROWTH = 3, 0.06
_WALLS = {"timber": 0.0, "brick": 0.07, "stucco": 0.02, "stone": 0.12}
_PARCELS_PER_NEIGHBOURHOOD = 400
_KM2_PER_NEIGHBOURHOOD = 1.2


class Town(NamedTuple):
    sales: pl.DataFrame
    parcels: pl.DataFrame


class Homes(NamedTuple):
    """`wealth` and `street` are a broad and a fine worth of the place, and are in no column."""

    wealth: np.ndarray
    street: np.ndarray
    living_m2: np.ndarray
    lot_m2: np.ndarray
    bedrooms: np.ndarray
    bathrooms: np.ndarray
    built: np.ndarray
    condition: np.ndarray
    wall: np.ndarray

    def log_value(self) -> np.ndarray:
        return (
            np.log(320_000)
            + 0.2 * self.wealth
            + 0.06 * self.street
            + 0.6 * np.log(self.living_m2 / 140)
            + 0.12 * np.log(self.lot_m2 / 450)
            + 0.002 * (self.built - 1975)
            + 0.06 * (self.condition - 3)
            + 0.025 * self.bathrooms
            + np.array(list(_WALLS.values()))[self.wall]
        )

    def roll(self, lat: np.ndarray, lon: np.ndarray) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "lat": lat.round(6),
                "lon": ((lon + 180) % 360 - 180).round(6),
                "living_m2": self.living_m2.astype(int),
                "lot_m2": self.lot_m2.astype(int),
                "bedrooms": self.bedrooms.astype(int),
                "bathrooms": self.bathrooms.astype(int),
                "year_built": self.built.astype(int),
                "condition": self.condition,
                "wall": pl.Series(list(_WALLS)).gather(self.wall),
            }
        ).select(_numbered("P").alias("parcel_id"), pl.all())


def _field(
    east: np.ndarray, north: np.ndarray, scale_km: float, random: np.random.Generator
) -> np.ndarray:
    """A smooth random surface of unit variance."""
    waves = zip(
        random.normal(0, 1 / scale_km, (16, 2)), random.uniform(0, 2 * np.pi, 16), strict=True
    )
    return (
        np.sum([np.cos(a * east + b * north + phase) for (a, b), phase in waves], axis=0) / 8**0.5
    )


def draw_homes(
    east_km: np.ndarray,
    north_km: np.ndarray,
    neighbourhood: np.ndarray,
    neighbourhoods: int,
    random: np.random.Generator,
) -> Homes:
    """A neighbourhood's homes are of about one age."""
    count, wealth = len(east_km), _field(east_km, north_km, 2.0, random)
    era = random.normal(1975, 22, neighbourhoods)[neighbourhood]
    built = np.clip(era + random.normal(0, 9, count), 1900, 2020)
    living = np.exp(random.normal(4.95 + 0.12 * wealth, 0.28)).round()
    lot = np.exp(random.normal(6.1 + 0.4 * np.log(living / 140), 0.35)).round()
    condition = random.choice([1, 2, 3, 4, 5], count, p=[0.03, 0.12, 0.5, 0.25, 0.1])
    bathrooms = np.clip((living / 75 + random.normal(0, 0.5, count)).round(), 1, 6)
    wall = random.choice(len(_WALLS), count, p=[0.5, 0.3, 0.15, 0.05])
    street = _field(east_km, north_km, 0.25, random)
    bedrooms = np.clip((living / 45 + random.normal(0, 0.6, count)).round(), 1, 8)
    return Homes(wealth, street, living, lot, bedrooms, bathrooms, built, condition, wall)


def draw_sales(
    roll: pl.DataFrame,
    log_value: Callable[[np.ndarray, np.ndarray], np.ndarray],
    sales: int,
    random: np.random.Generator,
    years: float = YEARS,
    yearly_growth: float = YEARLY_GROWTH,
) -> pl.DataFrame:
    """`log_value` takes rows of the roll and dates, and leaves the market's movement out."""
    sold = random.integers(roll.height, size=sales)
    days_ago = np.sort(random.integers(int(365 * years) + 1, size=sales))[::-1]
    dates = np.datetime64(LAST_DAY) - days_ago.astype("timedelta64[D]")
    market = -np.log1p(yearly_growth) * days_ago / 365 + 0.01 * np.cos(2 * np.pi * days_ago / 365)
    price = np.exp(log_value(sold, dates) + market + 0.05 * random.standard_t(5, sales)).round(-2)
    return roll[sold].select(
        _numbered("S").alias("sale_id"),
        *("parcel_id", "lat", "lon"),
        pl.Series("date", dates),
        pl.Series("price", price.astype(int)),
        pl.exclude("parcel_id", "lat", "lon"),
    )


def generate_town(
    sales: int = 4000,
    parcels: int | None = None,
    *,
    years: float = YEARS,
    yearly_growth: float = YEARLY_GROWTH,
    centre: tuple[float, float] = CENTRE,
    seed: int = 0,
) -> Town:
    """A clustered town that grows in area with its parcels (by default, twice the sales)."""
    random, count = np.random.default_rng(seed), parcels or 2 * sales
    neighbourhoods = count // _PARCELS_PER_NEIGHBOURHOOD + 1
    side_km = (neighbourhoods * _KM2_PER_NEIGHBOURHOOD) ** 0.5
    hubs = random.triangular(-0.7 * side_km, 0, 0.7 * side_km, (neighbourhoods, 2))
    home = random.integers(neighbourhoods, size=count)
    east, north = (hubs[home] + random.normal(0, 0.35, (count, 2))).T
    homes = draw_homes(east, north, home, neighbourhoods, random)
    lat = centre[0] + np.degrees(north * 1000 / EARTH_RADIUS_M)
    lon = centre[1] + np.degrees(east * 1000 / EARTH_RADIUS_M) / np.cos(np.radians(lat))
    roll, log_value = homes.roll(lat, lon), homes.log_value()
    deeds = draw_sales(roll, lambda rows, _: log_value[rows], sales, random, years, yearly_growth)
    return Town(deeds, roll)


def _numbered(prefix: str) -> pl.Expr:
    return prefix + pl.int_range(1, pl.len() + 1).cast(pl.String).str.zfill(6)
