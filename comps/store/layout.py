"""Where things lie in an index, and how they get there without a reader seeing half of one."""

import json
import os
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from comps.errors import CompsError, DamagedError
from comps.files import require_writable
from comps.tasks import in_threads

FORMAT_VERSION = 2
BUILDS, MODELS, RESULTS = "builds", "models", "results"
DOOR = "comps.duckdb"

_STAGING = ".staging"
_POINTER = "CURRENT"
MANIFEST = "manifest.json"
_ABANDONED_AFTER_S = 24 * 3600


def new_id() -> str:
    """Sorts by time of creation, in UTC."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    moment = time.strftime("%Y%m%d-%H%M%S", time.gmtime(seconds))
    return f"{moment}-{nanoseconds // 10**6:03}{os.urandom(2).hex()}"


def current(root: Path, kind: str) -> str | None:
    """The id of the current build or model."""
    try:
        return (root / kind / _POINTER).read_text(encoding="ascii", errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return None


def current_build(root: Path) -> str:
    if build := current(root, BUILDS):
        return build
    raise CompsError(
        f"There is no index in the folder {root.absolute()}. Run comps build-index SALES.csv, "
        "or say where it is with --index."
    )


def make_current(root: Path, kind: str, name: str) -> None:
    """The folder that stops being current is touched: pruning counts its grace from then."""
    if retiring := current(root, kind):
        with suppress(FileNotFoundError):
            os.utime(root / kind / retiring)
    with staged(root, root / kind / _POINTER) as pointer:
        pointer.write_text(name + "\n", encoding="ascii")


@contextmanager
def staged(root: Path, target: Path, *, owner: str = "build") -> Iterator[Path]:
    """Yield a path to write a file or folder at. On success it replaces `target` in one step."""
    import shutil

    holder = root / _STAGING / f"{owner}-{new_id()}"
    holder.mkdir(parents=True)
    try:
        yield (draft := holder / target.name)
        for path in (*(draft.rglob("*") if draft.is_dir() else ()), draft):
            _flush(path)
        target.parent.mkdir(exist_ok=True)
        draft.replace(target)
        _flush(target.parent)
    finally:
        shutil.rmtree(holder, ignore_errors=True)


def _flush(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def build_lock(root: Path) -> Iterator[None]:
    """Admit one builder, and clear away what killed runs left. Readers never take this lock."""
    import shutil

    import filelock

    root.mkdir(parents=True, exist_ok=True)
    require_writable(root, "Choose another with --index.")
    try:
        held = filelock.FileLock(root / ".build.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise CompsError(f"Another build is running in {root}. Wait for it to end.") from None
    with held:
        for left in (root / _STAGING).glob("*-????????-??????-*"):
            with suppress(FileNotFoundError):
                idle_s = time.time() - left.stat().st_mtime
                if left.name.startswith("build-") or idle_s > _ABANDONED_AFTER_S:
                    shutil.rmtree(left, ignore_errors=True)
        yield


def id_time(name: str) -> float:
    """When an id was made, in seconds from 1970."""
    from calendar import timegm

    return timegm(time.strptime(name[:15], "%Y%m%d-%H%M%S"))


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def write_manifest(folder: Path, facts: dict[str, Any], linked: Mapping[str, list] = {}) -> None:
    """Record the facts, and each file's size, time and checksum.

    `linked` has those of the files that are hard links into another folder.
    """

    def entry(path: Path) -> tuple[str, list[int]]:
        name, status = path.relative_to(folder).as_posix(), path.stat()
        if name in linked:
            return name, linked[name]
        _flush(path)  # Here, so that one file's wait for the disk overlaps another's checksum.
        return name, [status.st_size, status.st_mtime_ns, _checksum(path)]

    files = dict(in_threads(entry, sorted(filter(Path.is_file, folder.rglob("*")))))
    manifest = {"format": FORMAT_VERSION, **facts, "files": files}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def read_manifest(folder: Path, *, thorough: bool = False) -> dict[str, Any]:
    """Also checks the files: by checksum if `thorough` or if one was touched, else by size."""
    path = folder / MANIFEST
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT_VERSION:
            raise CompsError(
                f"{folder} has format {manifest['format']}, and this comps reads up to "
                f"{FORMAT_VERSION}. Upgrade comps."
            )
        if manifest["format"] < FORMAT_VERSION:
            raise DamagedError(
                f"{folder} has format {manifest['format']}, which no release wrote. Run comps "
                "build-index again."
            )
        for name, (size, written_ns, checksum) in manifest["files"].items():
            status = (path := folder / name).stat()
            touched = status.st_mtime_ns != written_ns
            if status.st_size != size or ((thorough or touched) and _checksum(path) != checksum):
                raise ValueError
            if touched:
                with suppress(OSError):  # A copy is then checked once, not at every opening.
                    os.utime(path, ns=(status.st_atime_ns, written_ns))
    except (OSError, ValueError, KeyError, TypeError):
        raise DamagedError(
            f"{path} is missing or damaged. Run comps build-index again, or comps builds rollback."
        ) from None
    return manifest


def kept_builds(root: Path) -> list[str]:
    """The builds that have not been pruned, oldest first."""
    return sorted(path.parent.name for path in (root / BUILDS).glob(f"*/{MANIFEST}"))


def find_build(root: Path, name: str) -> str:
    """The build that an id, or the start of one, names."""
    matching = [build for build in kept_builds(root) if build.startswith(name)]
    if len(matching) != 1:
        problem = f"names {len(matching)} builds" if matching else "is unknown, or has been pruned"
        raise CompsError(f"In {root}, the build {name} {problem}. See comps builds list.")
    return matching[0]
