"""The user's imagery as data: URIs. Only files and the download cache are read, never the web."""

import base64
import io
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from comps.errors import CompsError
from comps.features.properties import NEVER
from comps.imagery.chips import Place
from comps.imagery.looks import embedder_for
from comps.imagery.surveys import UNDATED, Imagery, Survey, given_picture, in_order_for
from comps.inputs.cells import day_date
from comps.progress import log
from comps.report.maps import Frame
from comps.report.outlines import Outline, detected_in, outlines
from comps.store.builds import Build

_CHIP_PX = 256
_BACKDROP_PX = 800
_WIDEST_BACKDROP_M = 20_000  # Beyond this a raster's flat grid and the map's projection part.

Found = TypeVar("Found")


class Chip(NamedTuple):
    """`frame` is None for a ready-made picture, whose scale and bearing are unknown."""

    uri: str
    photographed: date | None
    frame: Frame | None
    outlines: list[Outline]


def _data_uri(colours: np.ndarray) -> str:
    Image.fromarray(colours).save(file := io.BytesIO(), "JPEG", quality=82)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


class Pictures:
    """What cannot be read is left out, and `unreadable` is then true."""

    def __init__(self, build: Build, imagery: Imagery) -> None:
        self.root, self.photos, self.unreadable = build.root, imagery.photos, False
        self.embedder = embedder_for(imagery, build.model.settings, (), build.root, build.name)
        self.view = self.embedder.views[0]

    def _read(self, picture: Callable[[], Found]) -> Found | None:
        try:
            return picture()
        except (CompsError, OSError) as error:
            if not self.unreadable:
                log.warning(f"The report lacks some pictures. {error}")
            self.unreadable = True
            return None

    def _chip(self, place: Place, surveys: list[Survey]) -> Chip | None:
        for survey in in_order_for(surveys, place.day):
            # The download cache holds only the size that the encoder asked for.
            from_web = survey.kind in ("xyz", "google")
            view = self.view if from_web else self.view._replace(px=_CHIP_PX)
            one = replace(self.embedder, imagery=self.embedder.imagery._replace(photos=[survey]))
            if (colours := self._read(partial(one.chip, place, view))) is not None:
                frame = Frame(place.lat, place.lon, view.ground_m, _CHIP_PX)
                day = None if survey.day == UNDATED else day_date(survey.day)
                return Chip(_data_uri(colours), day, None if survey.kind == "chips" else frame, [])
        return None

    def chips(self, places: list[Place], given: str | None) -> list[Chip | None]:
        """`given` is a file that shows the first place, and stands in for any survey."""
        first = self.photos
        if given:
            first = [picture] if (picture := self._read(partial(given_picture, given))) else []
        chips = [self._chip(place, self.photos if at else first) for at, place in enumerate(places)]
        placed = [(chip, chip.frame) for chip in chips if chip and chip.frame]
        for at, detected in detected_in([frame for _, frame in placed], self.root).items():
            chip, frame = placed[at]
            chip.outlines.extend(outlines(detected, frame, chip.photographed))
        return chips

    def backdrop(self, frame: Frame, day: int = NEVER) -> str | None:
        place = Place(frame.lat, frame.lon, None, day)

        def picture(survey: Survey) -> np.ndarray | None:
            source = self.embedder.source(survey, self.view)
            return source.backdrop(place, frame.side_m, _BACKDROP_PX)

        for survey in in_order_for(self.photos, day) if frame.side_m < _WIDEST_BACKDROP_M else ():
            if (colours := self._read(partial(picture, survey))) is not None:
                return _data_uri(colours)
        return None
