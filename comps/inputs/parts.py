"""Which sheet, layer or table of a file is meant. `book.xlsx#Sales` names one."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from comps.errors import CompsError, suggest
from comps.inputs.roles import usual_role


class Part(NamedTuple):
    """`purpose` is what the file is read for: sales, parcels or subjects."""

    path: Path
    wanted: str | None = None
    purpose: str = ""


def split_part(source: str | Path, purpose: str) -> Part:
    path = Path(source)
    file, mark, wanted = str(source).partition("#")
    while mark and not path.exists():
        if Path(file).is_file():
            return Part(Path(file), wanted, purpose)
        more, mark, wanted = wanted.partition("#")
        file += f"#{more}"
    return Part(path, None, purpose)


def choose_part(
    part: Part, noun: str, names: Sequence[str], headers: Callable[[str], Sequence[str]]
) -> str:
    """The one named, or called after its purpose, or else the only one with usual headers."""
    for name in names:
        if name.strip().casefold() == (part.wanted or part.purpose).strip().casefold():
            return name
    if part.wanted:
        raise CompsError(
            f"{part.path.name}: no {noun} {part.wanted}. {suggest(part.wanted, names)}"
        )
    if not names:
        raise CompsError(f"{part.path.name} is empty.")
    likely = list(names)
    if len(names) > 1:
        likely = [n for n in names if len({usual_role(h) for h in headers(n)} - {None}) > 1]
    if len(likely) == 1:
        return likely[0]
    raise CompsError(
        f"{part.path.name} has several {noun}s: {', '.join((likely or names)[:25])}. Name one, as "
        f'in "{part.path}#{(likely or names)[0]}".'
    )
