"""Image features for subjects that the index does not know. A known parcel has its own already."""

from pathlib import Path

import numpy as np

from comps.errors import CompsError, RefusedError
from comps.features.properties import NEVER, NO_KEY
from comps.imagery.allowance import Allowance
from comps.imagery.looks import embedder_for
from comps.imagery.surveys import given_picture
from comps.inputs.subjects import NO_DAY, Subjects
from comps.progress import log
from comps.store.builds import Build
from comps.valuation.batch import Look
from comps.valuation.completion import Completed


def look_with(
    build: Build,
    allowance: Allowance,
    *,
    image: str | Path | None = None,
    max_requests: int | None = None,
    notes: list[str] | None = None,
) -> Look:
    """`image` is a picture of the one subject, which takes the place of any other.

    Passing the allowance is an error, unless there are `notes` to say so in.
    """
    if image is not None and build.model.looks is None:
        raise CompsError(
            "This index has no imagery, so --image says nothing. Build it with --images."
        )

    def look(asked: Subjects, subjects: Completed) -> np.ndarray:
        own, looks, imagery = subjects.properties, build.model.looks, build.imagery
        unknown = (subjects.parcel_key == NO_KEY) | (image is not None)
        rows = np.flatnonzero(unknown & np.isfinite(own.lat))
        if not len(rows) or looks is None or imagery is None:
            return own.image
        from comps.imagery.chips import Place

        if image is not None:
            imagery = imagery._replace(photos=[given_picture(image)])
        if max_requests is not None:
            imagery = imagery._replace(max_requests=max_requests)
        day = np.where(asked.day == NO_DAY, NEVER, own.day)
        places = [
            Place(
                float(own.lat[r]), float(own.lon[r]), asked.parcel_id[r] or asked.sale_id[r], day[r]
            )
            for r in rows
        ]
        embedder = embedder_for(
            imagery, build.model.settings, looks.encoders, build.root, build.name
        )
        embedder.allowance, features = allowance, own.image.copy()
        try:
            features[rows] = looks.see(embedder, places)[0]
        except RefusedError:
            if notes is None:
                raise
            notes[:] = [
                f"Valued without imagery: this would pass the {imagery.max_requests:,} web "
                "requests that the build's --max-requests allows an open index."
            ]
            log.warning(notes[0])
        except (CompsError, OSError) as error:
            log.warning(f"Valuing without imagery. {error}")
        if corrupt := embedder.counts["corrupt"]:
            log.warning(f"{corrupt:,} corrupt images were skipped.")
        return features

    return look
