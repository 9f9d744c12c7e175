from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from towns import haversine_m

from comps.features.geo import EARTH_RADIUS_M, latlon_to_cells, latlon_to_xyz
from comps.features.properties import NEVER, Properties
from comps.retrieval.candidates import Retriever, Side
from comps.retrieval.shards import CELL_RESOLUTION, ShardFiles, build_shards, write_shards

PLACES = {
    "Chicago": (41.88, -87.63),
    "corner of three shards": (47.4472, -122.17418),
    "antimeridian": (-16.8, 180.0),
    "antimeridian, far north": (71.2, -179.999),
    "north pole": (89.995, 10.0),
    "south pole": (-90.0, 0.0),
    "pentagon": (64.7, 10.5362),
}


def scatter(random, centre, count, spread_m):
    up = latlon_to_xyz(*map(np.array, centre))
    x, y, z = (up + random.normal(0, spread_m, (count, 3))).T
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def place_km(lat, lon, centre):
    """In binary steps of under a metre, so that near distances are exact in float32."""
    offset = latlon_to_xyz(lat, lon) - latlon_to_xyz(*map(np.array, centre))
    return (np.round(offset * 1.024) / 1024).astype(np.float32)


def make_sales(random, centre, count, spread_m, distinct_points, distinct_vectors, placed=False):
    lat, lon = scatter(random, centre, distinct_points, spread_m)
    point, day = random.integers(distinct_points, size=count), random.integers(-20, 40, count)
    cell = latlon_to_cells(lat[point], lon[point], CELL_RESOLUTION)
    order = np.lexsort((day, cell))
    lat, lon, day = lat[point][order], lon[point][order], day[order].astype(np.int32)
    key = random.integers(1, count + 1, count)
    next_day = np.full(count, NEVER, np.int32)
    for parcel in np.unique(key):
        own = sorted(np.flatnonzero(key == parcel), key=lambda row: day[row])
        next_day[own[:-1]] = day[own[1:]]
    # Whole numbers, so that distances are exact and ties are real.
    vectors = random.integers(0, distinct_vectors, (count, 4)).astype(np.float32)
    if placed:
        vectors = np.hstack([vectors / 64, place_km(lat, lon, centre)])
    compared = random.choice([0, 1, 2.5, np.nan], (count, 2)).astype(np.float32)
    sales = Properties(lat, lon, day, compared, np.zeros((count, 0)))
    grid, shards = build_shards(sales, cell[order], vectors)
    side = Side(latlon_to_xyz(lat, lon), day, next_day, key, compared)
    return sales, vectors, Retriever(grid, shards, side, (False, True), placed)


def brute_force(sales, vectors, keys, lat, lon, before_day, own_key, vector, radius_m, count):
    latest = {}
    for row in sorted(range(len(keys)), key=lambda row: sales.day[row]):
        if sales.day[row] < before_day and keys[row] != own_key:
            latest[keys[row]] = row
    near = [
        r for r in latest.values() if haversine_m(lat, lon, sales.lat[r], sales.lon[r]) <= radius_m
    ]
    return sorted(near, key=lambda r: (((vectors[r] - vector) ** 2).sum(), -sales.day[r], -r))[
        :count
    ]


@pytest.mark.parametrize("place", PLACES)
@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    sales_count=st.sampled_from([1, 6, 80, 500]),
    spread_m=st.sampled_from([30, 2000, 30_000]),
    distinct_points=st.sampled_from([1, 12, 500]),
    distinct_vectors=st.sampled_from([1, 3, 50]),
    radius_m=st.sampled_from([200.0, 3000.0, 40_000.0]),
    count=st.sampled_from([1, 10, 40]),
    placed=st.booleans(),
    per_list=st.sampled_from([3, 200]),
)
def test_retrieval_equals_brute_force(
    place,
    seed,
    sales_count,
    spread_m,
    distinct_points,
    distinct_vectors,
    radius_m,
    count,
    placed,
    per_list,
):
    random = np.random.default_rng(seed)
    with patch("comps.retrieval.shards._SALES_PER_LIST", per_list):
        sales, vectors, retriever = make_sales(
            random, PLACES[place], sales_count, spread_m, distinct_points, distinct_vectors, placed
        )
    lat, lon = scatter(random, PLACES[place], 12, spread_m)
    lat[0], lon[0] = sales.lat[0], sales.lon[0]
    before_day = random.choice([-20, -18, 0, 25, 41], 12).astype(np.int32)
    keys = random.integers(0, sales_count + 1, 12)
    queries = random.integers(0, distinct_vectors, (12, 4)).astype(np.float32)
    if placed:
        queries = np.hstack([queries / 64, place_km(lat, lon, PLACES[place])])
    subjects = Side(latlon_to_xyz(lat, lon), before_day, before_day, keys, np.ones((12, 2), "f4"))

    found = retriever.find(subjects, queries, radius_m, count)

    for i in range(12):
        rows = found.row[i][found.row[i] >= 0]
        question = (lat[i], lon[i], before_day[i], keys[i], queries[i], radius_m, count)
        assert rows.tolist() == brute_force(sales, vectors, retriever.sales.parcel_key, *question)
        metres = [haversine_m(lat[i], lon[i], sales.lat[r], sales.lon[r]) for r in rows]
        assert found.distance_m[i, : len(rows)] == pytest.approx(metres, abs=1e-3)
        assert (found.days_apart[i, : len(rows)] == before_day[i] - sales.day[rows]).all()
        number, category = sales.attributes[rows].T
        expected = np.column_stack(
            [abs(number - 1), np.where(np.isnan(category), np.nan, category != 1)]
        )
        np.testing.assert_array_equal(found.differences[i, : len(rows)], expected)


def test_shards_read_from_disk_answer_as_in_memory(tmp_path):
    random = np.random.default_rng(0)
    _, vectors, retriever = make_sales(random, PLACES["Chicago"], 400, 30_000, 400, 50)
    assert len(retriever.shards) > 3
    write_shards(retriever.shards, tmp_path / "shards")
    mapped = retriever._replace(shards=ShardFiles(tmp_path / "shards"))
    subjects = retriever.sales._replace(limit_day=np.full(400, 41, np.int32))
    found = [r.find(subjects, vectors, 20_000.0, 10).row for r in (retriever, mapped)]
    assert (found[0] >= 0).mean() > 0.5
    np.testing.assert_array_equal(*found)


def test_the_radius_is_exact_to_a_centimetre():
    random = np.random.default_rng(0)
    sales, vectors, retriever = make_sales(random, (10.0, 20.0), 1, 1, 1, 1)
    lat = sales.lat[0] + np.degrees(np.array([2999.99, 3000.01]) / EARTH_RADIUS_M)
    days, point = np.full(2, 99, np.int32), latlon_to_xyz(lat, sales.lon.repeat(2))
    subjects = Side(point, days, days, np.zeros(2, int), np.ones((2, 2), "f4"))
    assert retriever.find(subjects, vectors.repeat(2, 0), 3000.0, 1).row.tolist() == [[0], [-1]]
