"""Places to image embeddings. Only what the cache lacks is read, and only new content encoded."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime

from comps.errors import CompsError, CorruptImageError
from comps.imagery.allowance import Allowance
from comps.imagery.cache import CORRUPT, NO_IMAGE, REQUESTS, VECTORS, Cache, digest
from comps.imagery.chips import Place, Source, colour_features
from comps.imagery.surveys import UNDATED, Imagery, Survey, in_order_for, open_source
from comps.networks.sessions import open_session
from comps.progress import log
from comps.tasks import is_on_cluster, run_tasks

_CHIPS_PER_TASK = 48
_PLACES_PER_BLOCK = 4096

# Chips [count, px, px, 3] to embeddings [count, width].
Encode = Callable[[np.ndarray], np.ndarray]


class View(NamedTuple):
    """One way of looking at a place. `encoder` is an ONNX file, named by its content."""

    encoder: Path
    px: int
    is_map: bool
    ground_m: float


class Task(NamedTuple):
    survey: Survey
    view: View
    places: list[Place]
    widest_m: float
    cache: Path
    run: str
    encode: Encode | None


@lru_cache(maxsize=4)
def _session(encoder: Path) -> onnxruntime.InferenceSession:
    if not encoder.is_file():
        raise CompsError(f"{encoder} is missing. Run comps build-index --retrain.")
    return open_session(encoder)


def encode_on_cpu(encoder: Path, chips: Iterable[np.ndarray]) -> list[np.ndarray]:
    """One chip at a time stays in the core's cache, which beats a batch."""
    outputs = (_session(encoder).run(None, {"chips": chip[None]}) for chip in chips)
    return [np.concatenate(parts, axis=1)[0] for parts in outputs]


def _embed_chips(task: Task) -> tuple[list[bytes], dict[bytes, bytes]]:
    """Each place's content key, and the vectors that the cache lacks: colours, then embedding."""
    view, keys, chips = task.view, [], {}
    source = open_source(task.survey, view.is_map, task.widest_m, task.cache / "web", task.run)
    for place in task.places:
        try:
            chip = source.chip(place, view.ground_m, view.px)
        except CorruptImageError:
            keys.append(CORRUPT)
            continue
        keys.append(NO_IMAGE if chip is None else digest(view.encoder.stem, chip.tobytes()))
        if chip is not None:
            chips[keys[-1]] = chip
    known = Cache(task.cache / "embeddings.sqlite").get(VECTORS, list(chips))
    new = {key: chip for key, chip in chips.items() if key not in known}
    if task.encode and new:
        encoded = list(task.encode(np.stack(list(new.values()))))
    else:
        encoded = encode_on_cpu(view.encoder, new.values())
    vectors = (np.append(colour_features(c), e) for c, e in zip(new.values(), encoded, strict=True))
    return keys, {k: v.astype(np.float16).tobytes() for k, v in zip(new, vectors, strict=True)}


class Seen(NamedTuple):
    """`vectors` has, for each view, one row a place: NaN if that view has no image of it."""

    vectors: list[np.ndarray]
    captured: np.ndarray


@dataclass
class Embedder:
    """`counts` tallies chips newly `encoded` and found `corrupt`."""

    imagery: Imagery
    views: list[View]
    cache: Path
    run: str
    on_gpu: Callable[[View], Encode | None] | None = None
    allowance: Allowance = field(default_factory=Allowance)
    counts: Counter[str] = field(default_factory=Counter)

    def source(self, survey: Survey, view: View) -> Source:
        return open_source(survey, view.is_map, self._widest_m, self.cache / "web", self.run)

    @property
    def _widest_m(self) -> float:
        return max(view.ground_m for view in self.views)

    def _surveys(self, view: View) -> list[Survey]:
        return self.imagery.maps if view.is_map else self.imagery.photos

    def download(self, places: Sequence[Place]) -> None:
        """Count what the web sources would be asked for, and fetch it only if that is allowed."""
        wanted: dict[Source, set[str]] = defaultdict(set)
        for view in self.views:
            surveys = self._surveys(view)
            for survey in (s for s in surveys if s.kind in ("xyz", "google")):
                its = [place for place in places if in_order_for(surveys, place.day)[0] == survey]
                source = self.source(survey, view)
                wanted[source] |= source.downloads(its, view.ground_m, view.px)
        self._fetch(wanted)

    def _fetch(self, wanted: dict[Source, set[str]]) -> None:
        if count := sum(map(len, wanted.values())):
            self.allowance.spend(count, self.imagery.max_requests)
            log.info(f"  Making {count:,} web requests for imagery.")
            for source, downloads in wanted.items():
                source.fetch(downloads)

    def chip(self, place: Place, view: View) -> np.ndarray | None:
        """The picture itself, from the survey that its embedding would come from."""
        for survey in in_order_for(self._surveys(view), place.day):
            source = self.source(survey, view)
            with suppress(CorruptImageError):
                covered = source.stamp(place, view.ground_m)
                if covered and (chip := source.chip(place, view.ground_m, view.px)) is not None:
                    return chip
        return None

    def blocks(self, places: Sequence[Place]) -> Iterator[Seen]:
        """The places' embeddings, a block at a time."""
        self.download(places)
        for start in range(0, len(places), _PLACES_PER_BLOCK):
            if start:
                log.info(f"  Looked at {start:,} of {len(places):,} places")
            block = places[start : start + _PLACES_PER_BLOCK]
            vectors, captured = zip(*(self._view(block, view) for view in self.views), strict=True)
            yield Seen(list(vectors), captured[0])

    def _view(self, places: Sequence[Place], view: View) -> tuple[np.ndarray, np.ndarray]:
        surveys, found, captured = self._surveys(view), {}, np.full(len(places), UNDATED)
        choices = [in_order_for(surveys, place.day) for place in places]
        for rank, survey in product(range(len(surveys)), surveys):
            rows = [
                r for r, order in enumerate(choices) if order[rank] == survey and r not in found
            ]
            asked = self._from_survey([places[row] for row in rows], survey, view) if rows else []
            for row, vector in zip(rows, asked, strict=True):
                if vector is not None:
                    found[row], captured[row] = np.frombuffer(vector, np.float16), survey.day
        width = len(next(iter(found.values()), ()))
        vectors = np.full((len(places), width), np.nan, np.float16)
        vectors[list(found)] = list(found.values()) or np.zeros((0, 0))
        return vectors, captured

    def _from_survey(self, places: list[Place], survey: Survey, view: View) -> list[bytes | None]:
        source, cache = self.source(survey, view), Cache(self.cache / "embeddings.sqlite")
        stamps = (source.stamp(place, view.ground_m) for place in places)
        requests = [stamp and digest(stamp, view.encoder.stem, *view[1:]) for stamp in stamps]
        asked = {request: place for request, place in zip(requests, places, strict=True) if request}
        content = cache.get(REQUESTS, list(asked))
        # Neighbours go together, so that they share the raster blocks that are read.
        new = sorted(
            asked.keys() - content.keys(), key=lambda r: (asked[r].lat // 0.002, asked[r].lon)
        )
        self._fetch({source: source.downloads([asked[r] for r in new], view.ground_m, view.px)})
        worth_a_gpu = len(new) > 10 * _CHIPS_PER_TASK and not is_on_cluster()
        encode = self.on_gpu(view) if self.on_gpu and worth_a_gpu else None
        parts = [new[at : at + _CHIPS_PER_TASK] for at in range(0, len(new), _CHIPS_PER_TASK)]
        shared = (self._widest_m, self.cache, self.run, encode)
        tasks = [
            Task(survey, view, [asked[request] for request in part], *shared) for part in parts
        ]
        vectors: dict[bytes, bytes] = {}
        for part, (keys, encoded) in zip(parts, run_tasks(_embed_chips, tasks), strict=True):
            content.update(zip(part, keys, strict=True))
            # A file that could not be read today may be readable tomorrow, and look unchanged.
            settled = (
                (request, content[request]) for request in part if content[request] != CORRUPT
            )
            cache.put(requests=settled, vectors=encoded.items())
            vectors |= encoded
        self.counts.update(encoded=len(vectors), corrupt=list(content.values()).count(CORRUPT))
        vectors |= cache.get(VECTORS, list(set(content.values()) - vectors.keys()))
        return [vectors.get(content[request]) if request else None for request in requests]
