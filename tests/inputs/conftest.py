import pytest

import comps
from comps.inputs.market import read_market
from comps.inputs.subject_tables import read_subjects
from comps.inputs.tables import read_table


@pytest.fixture(scope="session")
def sales():
    return comps.generate_town(80, seed=3).sales


@pytest.fixture
def read():
    def read(sales, parcels=None, settings=None, **reading):
        return read_market(sales, parcels, comps.Reading(**reading), settings or comps.Settings())

    return read


@pytest.fixture
def subjects_of():
    def subjects_of(source, schema, **reading):
        return read_subjects(read_table(source, "subjects"), schema, comps.Reading(**reading))[0]

    return subjects_of


@pytest.fixture
def save(tmp_path):
    def save(content, name="sales.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save
