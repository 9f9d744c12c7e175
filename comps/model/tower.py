"""The tower and its trees: for any property, a log value and an embedding."""

from typing import NamedTuple

import numpy as np

from comps.features.market_index import YEAR_DAYS
from comps.features.properties import FOLDS, Properties
from comps.features.scaling import Scaling
from comps.imagery.looks import COLOURS, has_image
from comps.model.graph import run_graph


class Estimate(NamedTuple):
    """A property's log value, before the market index, is `level + drift · Tower.eras(day)`.

    `drift` lets a kind of property or a district move apart from the market as a whole.
    `disagreement` is the network's level less the trees'. Two properties' `likeness` vectors lie
    about as far apart as the gross adjustment for their attributes, location and imagery. `imagery`
    is the part of the level that the picture gives.
    """

    level: np.ndarray
    drift: np.ndarray
    disagreement: np.ndarray
    likeness: np.ndarray
    imagery: np.ndarray

    def of_members(self, fold: np.ndarray) -> "Estimate":
        """Reduce each member's estimate to one: that of `fold`, or the mean where it is NO_FOLD."""
        share = np.where(fold[:, None] < 0, 1 / FOLDS, fold[:, None] == np.arange(FOLDS))
        return self._replace(
            level=(self.level * share).sum(axis=1),
            drift=(self.drift * share[:, :, None]).sum(axis=1),
            disagreement=(self.disagreement * share).sum(axis=1),
            imagery=(self.imagery * share).sum(axis=1),
        )


class Tower(NamedTuple):
    """`compared` lists the attributes whose differences the pair head reads, by tree importance.

    `usual_look` is how far a picture usually moves the likeness; 0 in a tower without imagery.
    """

    graph: bytes
    scaling: Scaling
    area_column: int | None
    tree_share: float
    era_days: np.ndarray
    likeness_km: float
    gross_per_year: float
    compared: np.ndarray
    usual_look: float

    @property
    def colours(self) -> int:
        """How many colour features are compared, ahead of the attributes."""
        return COLOURS if self.usual_look else 0

    def by_importance(self) -> np.ndarray:
        """Every attribute: those that are compared, then the others."""
        return np.append(self.compared, np.delete(np.arange(len(self.scaling.knee)), self.compared))

    def members(self, properties: Properties) -> Estimate:
        """One estimate from each of the FOLDS members, on the second axis."""
        inputs = {"x": self.scaling.model_input(properties)}
        if self.usual_look:
            inputs["image"] = properties.image.astype(np.float32)
        network, drift, likeness, *seen, trees = run_graph(self.graph, **inputs)
        imagery = seen[0] if seen else np.zeros_like(network)
        level = network + self.tree_share * (trees - network) + imagery
        level = level + log_area(properties.attributes, self.area_column)[:, None]
        return Estimate(level, drift, network - trees, likeness, imagery)

    def eras(self, day: np.ndarray) -> np.ndarray:
        return era_ramps(day, self.era_days)

    def log_value(self, estimate: Estimate, day: np.ndarray) -> np.ndarray:
        return estimate.level + (estimate.drift * self.eras(day)).sum(axis=-1)

    def embed(
        self, properties: Properties, likeness: np.ndarray, *, sold: bool = False
    ) -> np.ndarray:
        """The vectors that FAISS holds, in kilometres: place, time, then likeness."""
        years = (properties.day - self.era_days[-1]) / YEAR_DAYS
        place = self.scaling.place_km(properties.lat, properties.lon)
        gross = np.column_stack([self.gross_per_year * years, likeness])
        if self.usual_look:
            # A sale with no picture looks average, which would bring it nearer to every subject.
            unseen = ~has_image(properties.image) & sold
            gross = np.column_stack([gross, self.usual_look * unseen])
        return np.concatenate([place, self.likeness_km * gross], axis=1, dtype=np.float32)


def era_ramps(day: np.ndarray, era_days: np.ndarray) -> np.ndarray:
    """[..., eras]: each rises from -½ to ½ over its era, and stays there."""
    start, length = era_days[:-1], np.maximum(era_days[1:] - era_days[:-1], 1)
    return np.minimum(np.maximum((day[..., None] - start) / length, 0), 1) - 0.5


def log_area(attributes: np.ndarray, area_column: int | None) -> np.ndarray:
    """What turns a log price on the market's basis into a log total."""
    if area_column is None:
        return np.zeros(attributes.shape[:-1])
    return np.log(attributes[..., area_column].astype(float))
