"""Checking, restoring and removing published builds."""

import json
import time
from contextlib import suppress
from pathlib import Path

from comps.errors import CompsError, DamagedError
from comps.imagery.looks import ENCODERS
from comps.store.builds import SUMMARY, Build, load_build
from comps.store.door import refresh_door
from comps.store.layout import (
    BUILDS,
    MANIFEST,
    MODELS,
    current,
    current_build,
    find_build,
    kept_builds,
    make_current,
)

GRACE_HOURS = 24.0


def damage(root: Path, build: str) -> str | None:
    try:
        load_build(root, build, thorough=True)
    except DamagedError as error:
        return str(error)
    return None


def last_sound(root: Path, before: str) -> Build | None:
    for name in (name for name in reversed(kept_builds(root)) if name < before):
        with suppress(DamagedError):
            return load_build(root, name, thorough=True)
    return None


def roll_back(root: Path, to: str | None) -> str:
    """By default, to the last sound build before the current one. Its model comes back with it."""
    if to is None:
        build = last_sound(root, current_build(root))
    else:
        build = load_build(root, find_build(root, to), thorough=True)
    if build is None:
        raise CompsError("There is no earlier build to roll back to.")
    make_current(root, MODELS, build.manifest["model"])
    make_current(root, BUILDS, build.name)
    refresh_door(root)
    return build.name


def _manifest(folder: Path) -> dict:
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / MANIFEST).read_bytes()))
    return {}


def _remove(folder: Path) -> None:
    """Only the files that comps listed. The manifest goes last, so a killed run can be repeated."""
    for name in _manifest(folder).get("files", {}).keys() - {SUMMARY}:
        if (path := folder / name).resolve().is_relative_to(folder.resolve()):
            path.unlink(missing_ok=True)
    (folder / MANIFEST).unlink()
    for emptied in (*folder.glob("*/"), folder):
        with suppress(OSError):
            emptied.rmdir()


def prune(root: Path, keep: int, grace_hours: float) -> list[str]:
    """Remove all but the newest `keep` builds, then the models and encoders that none needs."""
    if keep < 1 or not grace_hours >= 0:
        raise CompsError("Keep at least one build, and give a grace of zero hours or more.")

    def idle(path: Path) -> bool:
        return time.time() - path.stat().st_mtime >= 3600 * grace_hours

    old = [name for name in kept_builds(root)[:-keep] if name != current_build(root)]
    removed = [name for name in old if idle(root / BUILDS / name)]
    for name in removed:
        _remove(root / BUILDS / name)
    models = {_manifest(root / BUILDS / name).get("model") for name in kept_builds(root)}
    encoders = set()
    for folder in [path.parent for path in (root / MODELS).glob(f"*/{MANIFEST}")]:
        if folder.name in models | {current(root, MODELS)} or not idle(folder):
            encoders |= set(_manifest(folder).get("encoders", ()))
        else:
            _remove(folder)
    for file in (root / ENCODERS).glob("[0-9a-f]" * 20 + ".*"):
        if file.stem not in encoders and idle(file):
            file.unlink()
    return removed
