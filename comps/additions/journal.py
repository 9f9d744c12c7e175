"""Keeps each finished task's result on disk, so that a killed run goes on where it stopped."""

import json
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, Protocol, TypeVar

from comps.files import replacing
from comps.progress import log
from comps.tasks import run_tasks

_REPORT_EVERY_S = 30


class Keyed(Protocol):
    @property
    def key(self) -> object:
        """Everything that the result depends on. Its repr names the result."""


Task = TypeVar("Task", bound=Keyed)


def journalled(work: Callable[[Task], Any], tasks: Iterable[Task], folder: Path) -> Iterator[Any]:
    """Each task's result, which must be JSON, in order. Those in the folder are not run again."""
    folder.mkdir(exist_ok=True)
    paths: list[Path] = []
    running: deque[Path] = deque()

    def unfinished() -> Iterator[Task]:
        for task in tasks:
            paths.append(folder / f"{sha256(repr(task.key).encode()).hexdigest()[:32]}.json")
            with suppress(OSError, ValueError):
                json.loads(paths[-1].read_bytes())
                continue
            running.append(paths[-1])
            yield task

    done, reported = 0, time.monotonic()
    for done, result in enumerate(run_tasks(work, unfinished()), 1):
        with replacing(running.popleft()) as draft:
            draft.write_text(json.dumps(result), encoding="utf-8")
        if time.monotonic() - reported > _REPORT_EVERY_S:
            log.info(f"  {done:,} blocks done.")
            reported = time.monotonic()
    if done < len(paths):
        log.info(f"Resumed: {len(paths) - done:,} of {len(paths):,} blocks were done before.")
    for path in paths:
        yield json.loads(path.read_bytes())


def clear_journal(folder: Path) -> None:
    """Anything else that someone put in the folder stays."""
    for path in folder.glob(f"{'[0-9a-f]' * 32}.json"):
        path.unlink()
    for draft in folder.glob(".comps-*"):
        shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        folder.rmdir()
