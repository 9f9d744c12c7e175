"""Generated markets: three sizes, and shapes that nothing was tuned to."""

import numpy as np
import polars as pl

from comps import generate_town

LAT, LON = 41.2, -96.6


def town(sales: int, **options: float) -> pl.DataFrame:
    return generate_town(sales, centre=(LAT, LON), seed=7, **options).sales


def stretched(sales: pl.DataFrame, factor: float) -> pl.DataFrame:
    return sales.with_columns(
        lat=(LAT + (pl.col("lat") - LAT) * factor).round(6),
        lon=(LON + (pl.col("lon") - LON) * factor).round(6),
    )


def tower() -> pl.DataFrame:
    """A quarter of the parcels are flats on one point."""
    flat = pl.col("parcel_id") < "P005000"
    point = {"lat": LAT, "lon": LON}
    return town(10_000).with_columns(
        pl.when(flat).then(v).otherwise(n).alias(n) for n, v in point.items()
    )


def wide() -> pl.DataFrame:
    noise = np.random.default_rng(0).normal(size=(10_000, 293)).round(2)
    return town(10_000).hstack(pl.DataFrame(noise, [f"measure_{n}" for n in range(293)]))


def many_levels() -> pl.DataFrame:
    block = (pl.col("lat").rank("ordinal") - 1) // 6
    return town(30_000).with_columns(subdivision=pl.format("Estate {}", block))


SHAPES = {
    "small": lambda: town(2000),
    "usual": lambda: town(20_000),
    "large": lambda: town(200_000),
    "dense-core": lambda: stretched(town(100_000), 0.12),
    "countryside": lambda: stretched(town(10_000), 25),
    "tower": tower,
    "300-attributes": wide,
    "5000-levels": many_levels,
    "thirty-years": lambda: town(50_000, years=30),
}
