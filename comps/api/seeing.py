"""Gives a job's sales and parcels their image features."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from comps.api.job import Job
from comps.features.properties import NEVER, Properties, Sales
from comps.imagery.chips import Place
from comps.imagery.embedding import Encode, View
from comps.imagery.looks import Looks, embedder_for, has_image
from comps.imagery.surveys import UNDATED, Imagery
from comps.progress import log
from comps.settings import Settings
from comps.store.layout import new_id


def _places(properties: Properties, names: np.ndarray) -> list[Place]:
    columns = (properties.lat.tolist(), properties.lon.tolist(), map(bytes.decode, names.tolist()))
    return list(map(Place, *columns, properties.day.tolist()))


def _sale_places(sales: Sales) -> list[Place]:
    return _places(
        sales.properties, np.where(sales.parcel_id == b"", sales.sale_id, sales.parcel_id)
    )


@dataclass
class Seer:
    """`notes` gathers what a reader of the results should know about the imagery's dates."""

    job: Job
    imagery: Imagery
    settings: Settings
    run: str = field(default_factory=new_id)
    notes: list[str] = field(default_factory=list)

    def download(self, sales: Sales, *parcels: tuple[Properties, np.ndarray]) -> None:
        """Fetch for all at once, so that one count of requests covers the whole run."""
        places = _sale_places(sales) + [
            place._replace(day=NEVER) for some in parcels for place in _places(*some)
        ]
        embedder_for(self.imagery, self.settings, [], self.job.root, self.run).download(places)

    def learn(self, sales: Sales) -> Looks:
        from comps.training.images.looks import learn_looks

        places, schema = _sale_places(sales), self.job.market.schema
        return learn_looks(
            sales, places, schema, self.imagery, self.settings, self.job.root, self.run
        )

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

    def parcels(
        self, looks: Looks, parcels: Properties, ids: np.ndarray, keys: np.ndarray
    ) -> Properties:
        """A parcel gets the newest picture, even one from after the latest sale."""
        places = _places(parcels._replace(day=np.full_like(parcels.day, NEVER)), ids)
        return parcels._replace(image=self._see(looks, places, parcels.day, keys, "parcels")[0])

    def _see(
        self, looks: Looks, places: list[Place], day: np.ndarray, keys: np.ndarray, what: str
    ) -> tuple[np.ndarray, np.ndarray]:
        @cache
        def on_gpu(view: View) -> Encode | None:
            from comps.training.images.looks import gpu_encoder

            return gpu_encoder(view, self.settings)

        embedder = embedder_for(
            self.imagery, self.settings, looks.encoders, self.job.root, self.run
        )
        embedder.on_gpu = on_gpu
        image, captured = looks.see(embedder, places)
        image[looks.withheld(keys, day)] = 0
        new, corrupt = embedder.counts["encoded"], embedder.counts["corrupt"]
        log.info(
            f"  {has_image(image).sum():,} of {len(image):,} {what} have an image ({new:,} new)."
        )
        if corrupt:
            log.warning(f"  {what}: {corrupt:,} corrupt images were skipped.")
        return image, captured
