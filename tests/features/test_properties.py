import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from comps.features.frames import column_keys, id_bytes, id_texts
from comps.features.properties import by_key_and_day, id_keys


@given(st.lists(st.tuples(st.sampled_from([-(2**63), -1, 0, 7, 2**63 - 1]), st.integers(-3, 3))))
def test_the_quick_order_is_that_of_a_stable_sort(rows):
    key, day = np.array(rows, np.int64).reshape(-1, 2).T
    assert by_key_and_day(key, day).tolist() == np.lexsort((day, key)).tolist()


@given(st.lists(st.none() | st.text("aZ09 ไร่é🏠", min_size=1)))
def test_ids_survive_as_bytes(ids):
    assert id_texts(id_bytes(pl.Series(ids, dtype=pl.String))).to_list() == ids


@given(st.lists(st.text("aZ09ไร่", min_size=1)))
def test_a_stored_id_and_an_asked_one_have_the_same_key(ids):
    assert column_keys(pl.Series(ids, dtype=pl.String)).tolist() == id_keys(ids).tolist()
