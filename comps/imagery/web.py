"""Downloads that resume, retry, and never let a key into a file or a message."""

import os
import random
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from hashlib import sha256
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from comps.errors import CompsError, CorruptImageError
from comps.files import replacing
from comps.imagery.chips import decode
from comps.progress import log
from comps.tasks import in_threads

_CONNECTIONS = 6
_TRIES = 5
_FIRST_WAIT_S = 0.5
_LONGEST_WAIT_S = 60
_TIMEOUT_S = 30
_MOST_BYTES = 20_000_000
_NOTHING_THERE = (204, 404, 410)
_WORTH_RETRYING = (408, 429, 500, 502, 503, 504)


def secret(variable: str) -> str:
    if not (key := os.environ.get(variable, "").strip()):
        raise CompsError(f"This imagery needs a key. Set the environment variable {variable}.")
    return key


class Downloads:
    """URLs here hold no key: `authorise` adds it at the last moment.

    An empty file records that the server has no image there, so that it is not asked again.
    """

    def __init__(self, folder: Path, authorise: Callable[[str], str]) -> None:
        self.folder, self.authorise = folder, authorise

    def _file(self, url: str) -> Path:
        name = sha256(url.encode()).hexdigest()[:32]
        return self.folder / name[:2] / name

    def has(self, url: str) -> bool:
        return self._file(url).exists()

    def read(self, url: str) -> bytes:
        return self._file(url).read_bytes() if self.has(url) else b""

    def fetch(self, urls: set[str]) -> None:
        for done, _ in enumerate(in_threads(self._store, sorted(urls), _CONNECTIONS), 1):
            if done % 1000 == 0:
                log.info(f"  Downloaded {done:,} of {len(urls):,}")

    def _store(self, url: str) -> None:
        content, file = self._download(url), self._file(url)
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as draft:
            draft.write_bytes(content)

    def _download(self, url: str) -> bytes:
        request = urllib.request.Request(self.authorise(url), headers={"User-Agent": "comps"})
        for attempt in range(_TRIES):
            wait_s = _FIRST_WAIT_S * 2**attempt * random.uniform(1, 1.5)
            # An exception's own text may quote the URL, and with it the key.
            try:
                with urllib.request.urlopen(request, timeout=_TIMEOUT_S) as reply:
                    if reply.status in _NOTHING_THERE:
                        return b""
                    content = reply.read(_MOST_BYTES)
                    if "X-Staticmap-API-Warning" not in reply.headers:
                        decode(content, "a download")
                        return content
                    trouble = "sends a warning in place of the image"
            except urllib.error.HTTPError as error:
                trouble = f"answers with status {error.code}"
                if error.code in _NOTHING_THERE:
                    return b""
                if error.code not in _WORTH_RETRYING:
                    break
                if (asked := error.headers.get("Retry-After", "")).isdecimal():
                    wait_s = max(wait_s, int(asked))
            except CorruptImageError:
                trouble = "sends something other than an image"
            except (OSError, HTTPException, ValueError):
                trouble = "cannot be reached"
            if attempt + 1 < _TRIES:
                time.sleep(min(wait_s, _LONGEST_WAIT_S))
        raise CompsError(
            f"{urlsplit(url).hostname} {trouble}. Check the address, the key and the quota, then "
            "run again: what was downloaded is kept."
        )
