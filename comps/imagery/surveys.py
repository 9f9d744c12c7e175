"""What the user names as imagery, turned into dated surveys and opened as sources."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from comps.errors import CompsError
from comps.inputs.cells import date_in_name, day_number

if TYPE_CHECKING:
    from comps.imagery.chips import Source

UNDATED = -(2**30)
GOOGLE = {"google": "satellite", "google:satellite": "satellite", "google:roadmap": "roadmap"}
DEFAULT_MAX_REQUESTS = 1000
_SECRET_NAMES = re.compile(r"key|token|secret|sig|pass|auth|app_?(id|code)|credential", re.I)


class Survey(NamedTuple):
    """`where` is an absolute path, a tile URL with no key in it, or one of GOOGLE."""

    where: str
    kind: str
    day: int


class Imagery(NamedTuple):
    """Photos, and optionally maps of the same ground. Each list is in order of date."""

    photos: list[Survey]
    maps: list[Survey]
    max_requests: int


Named = str | Path | Sequence[str | Path]


def find_imagery(images: Named, maps: Named, max_requests: int | None) -> Imagery | None:
    photos, drawn = (_surveys(named) for named in (images, maps))
    if drawn and not photos:
        raise CompsError("--map-images is a second layer. Give --images too.")
    most = DEFAULT_MAX_REQUESTS if max_requests is None else max_requests
    return Imagery(photos, drawn, most) if photos else None


def _surveys(named: Named) -> list[Survey]:
    texts = [named] if isinstance(named, str | Path) else named
    return sorted((survey for text in texts for survey in _parse(str(text))), key=lambda s: s.day)


def _parse(text: str) -> list[Survey]:
    """`[DATE=]SOURCE`. A folder whose subfolders are named by date holds a survey in each."""
    prefix, equals, rest = text.partition("=")
    given = date_in_name(prefix) if equals else None
    where, day = (rest, day_number(given)) if given else (text, UNDATED)
    if where.lower() in GOOGLE:
        return [Survey(GOOGLE[where.lower()], "google", day)]
    if re.match(r"https?://", where, re.I):
        return [Survey(_checked_url(where), "xyz", day)]
    if "://" in where:  # Not repeated in the message, since it may hold a key.
        raise CompsError(
            "An address of imagery starts with https:// or http://, or with a date before that, "
            "as in 2024-06-30=https://."
        )
    path = Path(where).resolve()
    if not path.exists():
        raise CompsError(f"{where}: no such imagery. Check the path.")
    dated = [(d, sub) for sub in path.glob("[12]*/") if (d := date_in_name(sub.name))]
    if dated and not given:
        if others := sorted(set(path.glob("[!.]*/")) - {sub for _, sub in dated}):
            raise CompsError(
                f"{where} has folders named by date, and others such as {others[0].name}. Name "
                "each survey as DATE=FOLDER, or the whole folder so if it is one survey."
            )
        return [survey for date, sub in dated for survey in _parse(f"{date}={sub}")]
    return [_on_disk(path, day)]


def _checked_url(url: str) -> str:
    parts = urlsplit(url)
    secrets = [n for n, v in parse_qsl(parts.query) if _SECRET_NAMES.search(n) and v != "{key}"]
    if secrets or parts.username:
        raise CompsError(
            "The tile URL holds a key, and would be stored with the build. Write {key} in its "
            "place, and put the key in the environment variable COMPS_TILE_KEY."
        )
    if not all(part in url.replace("{-y}", "{y}") for part in ("{z}", "{x}", "{y}")):
        raise CompsError("A tile URL needs {z}, {x} and {y}.")
    return url


def _on_disk(path: Path, day: int) -> Survey:
    from comps.imagery.files import CHIP_SUFFIXES
    from comps.rasters.mosaic import raster_files
    from comps.rasters.sheets import describe

    if path.suffix.lower() == ".mbtiles":
        return Survey(str(path), "mbtiles", day)
    rasters = raster_files(path)
    if rasters and (sheet := describe(rasters[0])):
        tagged = day_number(sheet.captured) if sheet.captured else UNDATED
        return Survey(str(path), "raster", tagged if day == UNDATED else day)
    if not any(file.suffix.lower() in CHIP_SUFFIXES for file in path.rglob("*")):
        raise CompsError(
            f"{path} is neither georeferenced imagery nor a folder of chips named by parcel id."
        )
    return Survey(str(path), "chips", day)


def given_picture(file: str | Path) -> Survey:
    """One subject's own: cut at its point if the file is georeferenced, or else taken whole."""
    from comps.imagery.chips import decode
    from comps.rasters.sheets import SUFFIXES, describe

    if not (path := Path(file).resolve()).is_file():
        raise CompsError(f"{file}: no such picture. Check the path.")
    if path.suffix.lower() in SUFFIXES and describe(path):
        return Survey(str(path), "raster", UNDATED)
    decode(path, file)
    return Survey(str(path), "chips", UNDATED)


def in_order_for(surveys: Sequence[Survey], day: int) -> list[Survey]:
    """The nearest before the day comes first; failing those, the earliest after it."""
    return [s for s in reversed(surveys) if s.day <= day] + [s for s in surveys if s.day > day]


@lru_cache(maxsize=16)
def open_source(survey: Survey, is_map: bool, widest_m: float, cache: Path, run: str) -> "Source":
    """`run` names a build or run, so that the next one looks at the files afresh."""
    from comps.imagery import files, google, tiles

    source: Source
    if survey.kind == "google":
        source = google.GoogleMaps(survey.where, cache)
    elif survey.kind == "xyz":
        source = tiles.TileServer(survey.where, cache)
    elif not (path := Path(survey.where)).exists():
        raise CompsError(f"The imagery at {path} is gone. Restore it, or build the index again.")
    elif survey.kind == "mbtiles":
        source = tiles.MBTiles(path)
    elif survey.kind == "raster":
        from comps.imagery.orthophotos import Orthophotos

        source = Orthophotos(path)
    else:
        source = files.ChipFiles(path, widest_m)
    source.is_map = is_map
    return source
