import logging
import shutil

import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import settings as hypothesis_settings
from towns import QUICK

import comps
from comps.cli import main

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

pytest_plugins = ["browsing", "awkward"]


@pytest.fixture(autouse=True)
def progress_is_shown():
    logging.getLogger("comps").setLevel(logging.INFO)


@pytest.fixture(scope="session")
def town():
    return comps.generate_town(2500, seed=1)


@pytest.fixture(scope="session")
def known(town):
    """The earliest 2,000 sales, with an address that is carried but not modelled."""
    return town.sales.head(2000).with_columns(address=pl.format("{} Test Street", "parcel_id"))


@pytest.fixture(scope="session")
def unseen(town):
    return town.sales.tail(500)


@pytest.fixture(scope="session")
def index_path(town, known, tmp_path_factory):
    """Shared by all tests: copy it (`own_index`) before building or storing anything."""
    path = tmp_path_factory.mktemp("shared") / "index"
    comps.build_index(known, parcels=town.parcels, index=path, settings=QUICK)
    return path


@pytest.fixture(scope="session")
def index(index_path):
    return comps.Index(index_path)


@pytest.fixture
def own_index(index_path, tmp_path):
    return shutil.copytree(index_path, tmp_path / "index")


@pytest.fixture
def cli():
    def invoke(*words, code=0):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A folder with a tiny untrained EfficientNet, so that no test downloads weights."""
    import timm
    import torch
    from timm.models._hub import save_for_hf

    torch.manual_seed(0)
    folder, network = tmp_path_factory.mktemp("encoder"), timm.create_model("test_efficientnet")
    for _ in range(30):  # Settles the batch statistics, without which little gets through.
        network(torch.randn(8, 3, 1, 1) + torch.randn(8, 3, 32, 32) / 2)
    save_for_hf(network, folder, safe_serialization=True)
    return str(folder)
