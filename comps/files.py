"""Outputs appear whole or not at all, and never in place of an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from comps.errors import CompsError


def check_output(
    out: Path, suffixes: tuple[str, ...], inputs: Iterable[str | Path | None] = ()
) -> None:
    """Fail before the work, not after it. With no suffixes, any name will do."""
    if suffixes and out.suffix.lower() not in suffixes:
        raise CompsError(f"{out}: end the name in {' or '.join(suffixes)}.")
    if not out.parent.is_dir():
        raise CompsError(f"{out}: there is no folder {out.parent}. Create it first.")
    require_writable(out.parent, "Choose another.")
    if out.is_dir():
        raise CompsError(f"{out} is a folder. Name a file.")
    if out.exists() and any(p and Path(p).exists() and out.samefile(p) for p in inputs):
        raise CompsError(f"{out} is one of the inputs. Choose another name.")


def require_writable(folder: Path, advice: str) -> None:
    if folder.exists() and not os.access(folder, os.W_OK):
        raise CompsError(f"You may not write in the folder {folder}. {advice}")


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yield a path to write at. On success it takes the place of `out` in one step."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix=".comps-", dir=out.resolve().parent) as folder:
        yield (draft := Path(folder, out.name))
        draft.replace(out.resolve())
