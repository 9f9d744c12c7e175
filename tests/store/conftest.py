import pytest
from towns import QUICK

import comps


@pytest.fixture
def rebuild(town, known, own_index):
    def build(sales=known, **more):
        given = {"parcels": town.parcels, "index": own_index, "settings": QUICK}
        return comps.build_index(sales, **given | more)

    return build
