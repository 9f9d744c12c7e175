"""Gives a job's sales and parcels their image features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from comps.api.job import Job
from comps.features.properties import NEVER, Properties, Sales
from comps.imagery.chips import Place
from comps.imagery.embedding import Embedder, Encode, View
from comps.imagery.looks import Looks, embedder_for, has_image
from comps.imagery.surveys import UNDATED, Imagery
from comps.progress import log
from comps.settings import Settings
from comps.store.layout import new_id
from comps.valuation.ledger import Records


def _places(properties: Properties, names: np.ndarray) -> list[Place]:
    columns = (properties.lat.tolist(), properties.lon.tolist(), map(bytes.decode, names.tolist()))
    return list(map(Place, *columns, properties.day.tolist()))


def _sale_places(sales: Sales) -> list[Place]:
    return _places(
        sales.properties, np.where(sales.parcel_id == b"", sales.sale_id, sales.parcel_id)
    )


def _parcel_places(parcels: Records) -> list[Place]:
    """A parcel gets the newest picture, even one from after the latest sale."""
    own = parcels.properties
    return _places(own._replace(day=np.full_like(own.day, NEVER)), parcels.parcel_id)


@dataclass
class Seer:
    """`notes` gathers what a reader of the results should know about the imagery's dates."""

    job: Job
    imagery: Imagery
    settings: Settings
    run: str = field(default_factory=new_id)
    notes: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def download(self, sales: Sales, *parcels: Records) -> None:
        """Fetch for all at once, so that one count of requests covers the whole run."""
        places = _sale_places(sales) + [place for some in parcels for place in _parcel_places(some)]
        self._embedder([]).download(places)

    def _embedder(self, encoders: Sequence[str]) -> Embedder:
        @cache
        def on_gpu(view: View) -> Encode | None:
            from comps.training.images.looks import gpu_encoder

            return gpu_encoder(view, self.settings)

        embedder = embedder_for(self.imagery, self.settings, encoders, self.job.root, self.run)
        return replace(embedder, on_gpu=on_gpu, allowance=self.job.allowance, counts=self.counts)

    def learn(self, sales: Sales) -> Looks:
        from comps.training.images.looks import learn_looks

        places, schema = _sale_places(sales), self.job.market.schema
        looks = learn_looks(sales, places, schema, self._embedder, self.settings, self.job.root)
        del self.counts["corrupt"]  # They are tried, and counted, again.
        return looks

    def sales(self, looks: Looks, sales: Sales) -> Sales:
        own = sales.properties
        image, captured = self._see(looks, _sale_places(sales), own.day, sales.parcel_key, "sales")
        seen, self.notes = has_image(image) & self.job.market.schema.dated, []
        if (captured[seen] == UNDATED).any():
            self.notes.append(
                "The imagery has no date. If it postdates the sales, it may show later changes."
            )
        if later := int((captured > own.day)[seen].sum()):
            self.notes.append(f"The imagery postdates {later:,} sales, and may show later changes.")
        return sales._replace(properties=own._replace(image=image))

    def parcels(self, looks: Looks, parcels: Records, today: int) -> Records:
        day = np.full(len(parcels.key), today)
        image, _ = self._see(looks, _parcel_places(parcels), day, parcels.key, "parcels")
        return parcels._replace(properties=parcels.properties._replace(image=image))

    def _see(
        self, looks: Looks, places: list[Place], day: np.ndarray, keys: np.ndarray, what: str
    ) -> tuple[np.ndarray, np.ndarray]:
        embedder = self._embedder(looks.encoders)
        image, captured = looks.see(embedder, places)
        image[looks.withheld(keys, day)] = 0
        new, corrupt = self.counts.pop("encoded", 0), self.counts.pop("corrupt", 0)
        log.info(
            f"  {has_image(image).sum():,} of {len(image):,} {what} have an image ({new:,} new)."
        )
        if corrupt:
            log.warning(f"  {what}: {corrupt:,} corrupt images were skipped.")
        return image, captured
