"""Reads a published model or build."""

from pathlib import Path
from typing import Any, NamedTuple

from comps.errors import DamagedError
from comps.imagery.looks import ENCODERS, encoder_name
from comps.imagery.surveys import Imagery
from comps.inputs.schema import Schema
from comps.model.model import Model
from comps.retrieval.shards import ShardFiles
from comps.settings import Settings
from comps.store.layout import BUILDS, MODELS, read_manifest
from comps.store.records import load_record
from comps.valuation.ledger import Ledger
from comps.valuation.pool import Pool
from comps.valuation.register import Register

PARCELS = "parcels"
LISTED = f"{PARCELS}-listed"
# Of a manifest: of no use to a reader.
PRIVATE_FACTS = ("files", "content", "parcel_content", "census")
SUMMARY = "build.parquet"  # All that pruning leaves of a build.


class Contents(NamedTuple):
    """A build's arrays. Its schema is the model's, with any categories that have appeared since.

    The shards and the listed parcels lie in folders of their own.
    """

    schema: Schema
    settings: Settings
    imagery: Imagery | None
    pool: Pool
    sold: Ledger


class Build(NamedTuple):
    name: str
    folder: Path
    manifest: dict[str, Any]
    model: Model
    imagery: Imagery | None
    pool: Pool
    register: Register

    @property
    def root(self) -> Path:
        return self.folder.parents[1]


def load_model(root: Path, name: str, *, thorough: bool = False) -> Model:
    read_manifest(root / MODELS / name, thorough=thorough)
    model = load_record(Model, root / MODELS / name)
    for encoder in model.looks.encoders if model.looks and thorough else ():
        path = root / ENCODERS / f"{encoder}.onnx"
        if not path.exists() or encoder_name(path.read_bytes()) != encoder:
            raise DamagedError(f"{path} is missing or damaged. Run comps build-index again.")
    return model


def load_build(root: Path, name: str, *, thorough: bool = False) -> Build:
    folder = root / BUILDS / name
    manifest = read_manifest(folder, thorough=thorough)
    schema, settings, imagery, pool, sold = load_record(Contents, folder)
    model = load_model(root, manifest["model"], thorough=thorough)
    model = model._replace(schema=schema, settings=settings)
    pool = pool._replace(shards=ShardFiles(folder / "shards"))
    today = schema.today(pool.last_day)
    register = Register(sold, load_record(Ledger, folder / LISTED), pool.sales.fold, today)
    return Build(name, folder, manifest, model, imagery, pool, register)
