"""Reads a published model or build."""

from pathlib import Path
from typing import Any, NamedTuple

from comps.inputs.schema import Schema
from comps.model.model import Model
from comps.retrieval.shards import ShardFiles
from comps.settings import Settings
from comps.store.layout import BUILDS, MODELS, read_manifest
from comps.store.records import load_record
from comps.valuation.pool import Pool
from comps.valuation.register import Register


class Contents(NamedTuple):
    """A build's arrays. Its schema is the model's, with any categories that have appeared since."""

    schema: Schema
    settings: Settings
    pool: Pool
    register: Register


class Build(NamedTuple):
    name: str
    folder: Path
    manifest: dict[str, Any]
    model: Model
    pool: Pool
    register: Register


def load_model(root: Path, name: str) -> Model:
    read_manifest(root / MODELS / name)
    return load_record(Model, root / MODELS / name)


def load_build(root: Path, name: str) -> Build:
    folder = root / BUILDS / name
    manifest = read_manifest(folder)
    schema, settings, pool, register = load_record(Contents, folder)
    model = load_model(root, manifest["model"])._replace(schema=schema, settings=settings)
    pool = pool._replace(shards=ShardFiles(folder / "shards"))
    return Build(name, folder, manifest, model, pool, register)
