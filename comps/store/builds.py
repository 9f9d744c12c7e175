"""Reads a published model or build."""

from pathlib import Path
from typing import Any, NamedTuple

from comps.errors import CompsError, DamagedError
from comps.imagery.looks import ENCODERS, encoder_name
from comps.imagery.surveys import Imagery
from comps.inputs.schema import Schema
from comps.model.model import Model
from comps.retrieval.shards import ShardFiles
from comps.settings import Settings
from comps.store.layout import BUILDS, MANIFEST, MODELS, read_manifest
from comps.store.records import load_record
from comps.valuation.pool import Pool
from comps.valuation.register import Register

PARCELS = "parcels"
PRIVATE_FACTS = ("files", "content", "parcel_content")  # Of a manifest: of no use to a reader.
SUMMARY = "build.parquet"  # All that pruning leaves of a build.


class Contents(NamedTuple):
    """A build's arrays. Its schema is the model's, with any categories that have appeared since."""

    schema: Schema
    settings: Settings
    imagery: Imagery | None
    pool: Pool
    register: Register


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
    schema, settings, imagery, pool, register = load_record(Contents, folder)
    model = load_model(root, manifest["model"], thorough=thorough)
    model = model._replace(schema=schema, settings=settings)
    pool = pool._replace(shards=ShardFiles(folder / "shards"))
    return Build(name, folder, manifest, model, imagery, pool, register)


def kept_builds(root: Path) -> list[str]:
    """The builds that have not been pruned, oldest first."""
    return sorted(path.parent.name for path in (root / BUILDS).glob(f"*/{MANIFEST}"))


def find_build(root: Path, name: str) -> str:
    """The build that an id, or the start of one, names."""
    matching = [build for build in kept_builds(root) if build.startswith(name)]
    if len(matching) != 1:
        problem = f"names {len(matching)} builds" if matching else "is unknown, or has been pruned"
        raise CompsError(f"The build {name} {problem}. See comps builds list.")
    return matching[0]
