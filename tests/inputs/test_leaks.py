import numpy as np
import polars as pl
import pytest

from comps.inputs.leaks import find_leaks
from comps.inputs.schema import NUMBER, Attribute, Schema


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("known_share", [1, 0.15])
def test_a_leak_is_found_among_many_columns_despite_gaps_and_wrong_cells(seed, known_share):
    random = np.random.default_rng(seed)
    columns = {f"measure_{n}": random.lognormal(4, 0.5, 399) for n in range(40)}
    price = random.lognormal(12, 0.4, 399)
    unit_price = price / columns["measure_7"] * random.choice([1, 1.7], 399, p=[0.88, 0.12])
    columns["ppsf"] = np.where(random.random(399) < known_share, unit_price, np.nan)
    schema = Schema({}, [Attribute(name, NUMBER) for name in columns])
    sales = pl.DataFrame(columns | {"price": price, "lat": 1.0, "lon": 1.0}, nan_to_null=True)
    assert list(find_leaks(sales, schema)) == ["ppsf"]
