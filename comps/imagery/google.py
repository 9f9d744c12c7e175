"""Chips from the Google Maps Static API: one request for each chip."""

import base64
import hmac
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

import numpy as np

from comps.errors import CompsError
from comps.imagery.chips import Place, Source, cut, decode
from comps.imagery.tiles import metres_per_px, zoom_for
from comps.imagery.web import Downloads, secret

ENDPOINT = "https://maps.googleapis.com/maps/api/staticmap"
KEY_VARIABLE, SIGNING_VARIABLE = "GOOGLE_MAPS_API_KEY", "GOOGLE_MAPS_SIGNING_SECRET"
_SIZE = 640  # The largest that the API gives.
_USABLE = 580  # The logo and credits along the bottom stay outside the chip.
_DEEPEST = 20


class GoogleMaps(Source):
    def __init__(self, map_type: str, cache: Path) -> None:
        self.map_type, self.cache = map_type, Downloads(cache, _authorised)

    def _request(self, place: Place, ground_m: float, px: int) -> tuple[str, float]:
        """The URL, and the chip's side as a share of the image that it gives."""
        zoom = min(zoom_for(place.lat, ground_m, px), _DEEPEST)
        while zoom and ground_m / metres_per_px(place.lat, zoom) > _USABLE:
            zoom -= 1
        wanted = {
            "center": f"{place.lat:.6f},{place.lon:.6f}",
            "zoom": zoom,
            "size": f"{_SIZE}x{_SIZE}",
            "maptype": self.map_type,
            "format": "jpg" if self.map_type == "satellite" else "png",
        }
        if self.map_type == "roadmap":
            wanted["style"] = "feature:all|element:labels|visibility:off"
        return f"{ENDPOINT}?{urlencode(wanted)}", ground_m / metres_per_px(place.lat, zoom) / _SIZE

    def stamp(self, place: Place, ground_m: float) -> str | None:
        return f"google {self.map_type} {place.lat} {place.lon}" if abs(place.lat) < 85 else None

    def chip(self, place: Place, ground_m: float, px: int) -> np.ndarray | None:
        url, share = self._request(place, ground_m, px)
        if not (content := self.cache.read(url)):
            return None
        image = decode(content, "a Google Maps image")
        centre = (image.width / 2, image.height / 2)
        return self.finished(*cut(image, centre, share * min(image.size), px))

    def downloads(self, places: Sequence[Place], ground_m: float, px: int) -> set[str]:
        urls = {self._request(place, ground_m, px)[0] for place in places}
        return {url for url in urls if not self.cache.has(url)}

    def fetch(self, downloads: set[str]) -> None:
        self.cache.fetch(downloads)


def _authorised(url: str) -> str:
    """Add the key and, given a signing secret, the HMAC-SHA1 of the path and query."""
    url += f"&key={quote(secret(KEY_VARIABLE), safe='')}"
    if signing := os.environ.get(SIGNING_VARIABLE, "").strip():
        try:
            parts, key = urlsplit(url), base64.urlsafe_b64decode(signing + "==")
        except ValueError:
            raise CompsError(f"{SIGNING_VARIABLE} is not base64. Copy it again, whole.") from None
        digest = hmac.digest(key, f"{parts.path}?{parts.query}".encode(), "sha1")
        url += f"&signature={base64.urlsafe_b64encode(digest).decode()}"
    return url
