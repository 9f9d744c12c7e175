"""The Siamese tower. Subjects and sales pass through the same weights, one property at a time."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.neighbors import KDTree
from torch import Tensor, nn
from torch.nn.functional import embedding, silu

from comps.features.properties import FOLDS
from comps.features.scaling import PLACE_COLUMNS
from comps.settings import Settings

LIKENESS_WIDTH = 12

_BINS = 8
_MOST_BINNED = 40
_DRIFT_SCALE = 0.07  # Small, so that a district parts from the market only on good evidence.
_CODE_WIDTH = 16
_MOST_LEVELS = 2000
# At each scale: the most landmarks, and the fewest sales for each.
_LANDMARK_SCALES = ((16, 4), (64, 10), (256, 20), (768, 12))


def _weights(generator: torch.Generator, *shape: int, gain: float = 1.0) -> nn.Parameter:
    bound = gain / max(shape[-2], 1) ** 0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=generator))


def _tensor(values: object, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.as_tensor(np.asarray(values), dtype=dtype)


class Encoded(NamedTuple):
    numbers: Tensor
    category_rows: Tensor
    places: Tensor

    def codes(self, of_places: Tensor, of_categories: Tensor) -> Tensor:
        """The sum of the learned codes of each property's landmarks and categories."""
        return self.places @ of_places + embedding(self.category_rows, of_categories).sum(dim=1)


class Encoder(nn.Module):
    """The fixed part: numbers become ramps between their quantiles, and a place its landmarks.

    `ranked` lists the attributes by importance. Those far down get a single ramp.
    """

    def __init__(
        self, x: np.ndarray, is_category: np.ndarray, ranked: np.ndarray, seed: int
    ) -> None:
        super().__init__()
        attributes = PLACE_COLUMNS + np.arange(len(is_category))
        numbers, categories = attributes[~is_category], attributes[is_category]
        ramps = [(column, -5.0, 10.0, 10.0) for column in numbers]
        for column in np.intersect1d(numbers, PLACE_COLUMNS + ranked[:_MOST_BINNED]):
            known = x[np.isfinite(x[:, column]), column]
            shares = np.linspace(0, 1, _BINS + 1).clip(0.001, 0.999)
            edges = np.unique(np.quantile(known, shares)) if len(known) else known
            ramps += [(column, low, high - low, 0.5) for low, high in pairwise(edges)]
        extent = float(x[:, :2].std()) + 0.01
        ramps += [(column, -5 * extent, 10 * extent, 10.0) for column in (0, 1)]
        columns, starts, widths, heights = zip(*ramps, strict=True)
        self.columns, self.starts = _tensor(columns, torch.long), _tensor(starts)
        self.slopes, self.heights = 1 / _tensor(widths), _tensor(heights)
        sample = _tensor(x[:: len(x) // 20_000 + 1])
        self.means = self._ramps(sample).nanmean(dim=0).nan_to_num()
        self.gappy = _tensor([c for c in numbers if np.isnan(x[:, c]).any()], torch.long)
        self.width = len(columns) + len(self.gappy)

        # Each category has a row for every level, and a last one for gaps and new levels.
        levels = np.minimum(np.nan_to_num(x[:, categories]).max(axis=0) + 1, _MOST_LEVELS)
        self.categories, self.levels = _tensor(categories, torch.long), _tensor(levels)
        self.first_level = _tensor(np.cumsum(levels + 1) - levels - 1)
        self.level_count = int((levels + 1).sum()) + 1
        self.landmarks = _landmarks(sample[:, :PLACE_COLUMNS].numpy(), len(x), seed)
        self.landmark_count = sum(scale.shape[1] for scale in self.landmarks)

    def _ramps(self, x: Tensor) -> Tensor:
        return ((x[:, self.columns] - self.starts) * self.slopes).clamp(0, 1) * self.heights

    def forward(self, x: Tensor) -> Encoded:
        return Encoded(*self.attributes(x), self._places(x))

    def attributes(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self._numbers(x), self._category_rows(x)

    def _numbers(self, x: Tensor) -> Tensor:
        ramps = torch.where(x[:, self.columns].isnan(), 0, self._ramps(x) - self.means)
        return torch.cat([ramps, x[:, self.gappy].isnan().float()], 1) if len(self.gappy) else ramps

    def _category_rows(self, x: Tensor) -> Tensor:
        if not len(self.categories):
            return torch.zeros_like(x[:, :1]).long()
        codes = x[:, self.categories]
        return (torch.where(codes < self.levels, codes, self.levels) + self.first_level).long()

    def _places(self, x: Tensor) -> Tensor:
        """Each property's shares in the landmarks around it, at several scales."""
        place = x[:, :PLACE_COLUMNS]
        squared = (place * place).sum(dim=1, keepdim=True)
        terms, shares = torch.cat([place, squared, torch.ones_like(squared)], dim=1), []
        for coefficients in self.landmarks:
            # Without the floor, far landmarks give denormal floats, which are very slow.
            closeness = (terms @ coefficients).clamp(-20, 0).exp()
            shares.append(closeness / (closeness.sum(dim=1, keepdim=True) + 0.05))
        return torch.cat(shares, dim=1)


def _landmarks(places: np.ndarray, sales: int, seed: int) -> list[Tensor]:
    """Per scale, what turns (place, |place|², 1) into -(distance / width)² of each landmark."""
    distinct = np.unique(places, axis=0).astype(float)
    # Narrower than this, the expanded square would lose its precision in float32.
    narrowest = 0.02 + np.linalg.norm(distinct, axis=1) / 500
    counts = {max(1, min(most, sales // each, len(distinct))) for most, each in _LANDMARK_SCALES}
    scales = []
    for count in sorted(counts):
        clusters = KMeans(count, init="random", n_init=1, max_iter=12, random_state=seed).fit(
            distinct
        )
        centres = clusters.cluster_centers_
        apart, _ = KDTree(centres).query(centres, min(4, count))
        width = apart.sum(axis=1) / max(apart.shape[1] - 1, 1)
        np.maximum.at(width, clusters.labels_, narrowest)
        expanded = [*(2 * centres.T), -np.ones(count), -(centres**2).sum(axis=1)]
        scales.append(_tensor(np.array(expanded) / np.maximum(width, 0.02) ** 2))
    return scales


class ValueBranch(nn.Module):
    """FOLDS small networks side by side. Each gives a standardised log value and its drift."""

    def __init__(
        self, encoder: Encoder, eras: int, settings: Settings, generator: torch.Generator
    ) -> None:
        super().__init__()
        widths, outputs = settings.widths, 1 + eras
        self.dropout, self.generator = settings.dropout, generator
        self.place_codes = _weights(
            generator, encoder.landmark_count, FOLDS * _CODE_WIDTH, gain=0.3
        )
        self.category_codes = nn.Parameter(torch.zeros(encoder.level_count, FOLDS * _CODE_WIDTH))
        # The first layer's last unit goes straight to the output, as a linear model would.
        self.from_numbers = _weights(generator, encoder.width, FOLDS * (widths[0] + 1))
        self.from_codes = _weights(generator, FOLDS, _CODE_WIDTH, widths[0] + 1, gain=0.5)
        shapes = list(pairwise([*widths, outputs]))
        self.layers = nn.ParameterList(_weights(generator, FOLDS, *shape) for shape in shapes)
        self.biases = nn.ParameterList(torch.zeros(FOLDS, 1, w) for w in (*widths, outputs))
        self.first_width = widths[0]

    def forward(self, encoded: Encoded) -> tuple[Tensor, Tensor]:
        """Levels [properties, FOLDS] and drifts [properties, FOLDS, eras]."""
        codes = encoded.codes(self.place_codes, self.category_codes)
        first = encoded.numbers @ self.from_numbers
        first = first.reshape(-1, FOLDS, self.first_width + 1).transpose(0, 1)
        first = first + codes.reshape(-1, FOLDS, _CODE_WIDTH).transpose(0, 1) @ self.from_codes
        hidden, linear = first.split([self.first_width, 1], dim=2)
        hidden = hidden + self.biases[0]
        for weights, bias in zip(self.layers, self.biases[1:], strict=True):
            hidden = silu(hidden)
            if self.training and self.dropout:
                kept = torch.rand(hidden.shape, generator=self.generator) >= self.dropout
                hidden = hidden * kept / (1 - self.dropout)
            hidden = hidden @ weights + bias
        outputs = hidden.transpose(0, 1)
        return outputs[:, :, 0] + linear[:, :, 0].transpose(0, 1), _DRIFT_SCALE * outputs[:, :, 1:]


class LikenessBranch(nn.Module):
    """The part of the embedding that says what kind of property this is."""

    def __init__(self, encoder: Encoder, generator: torch.Generator, width: int = 48) -> None:
        super().__init__()
        self.place_codes = nn.Parameter(torch.zeros(encoder.landmark_count, width))
        self.category_codes = nn.Parameter(torch.zeros(encoder.level_count, width))
        self.first = _weights(generator, encoder.width, width, gain=0.5)
        self.last = _weights(generator, width, LIKENESS_WIDTH, gain=0.5)

    def forward(self, encoded: Encoded) -> Tensor:
        codes = encoded.codes(self.place_codes, self.category_codes)
        return silu(encoded.numbers @ self.first + codes) @ self.last


class TowerNetwork(nn.Module):
    """Both branches, with values in log prices."""

    def __init__(
        self,
        encoder: Encoder,
        eras: int,
        target: np.ndarray,
        settings: Settings,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.value = ValueBranch(encoder, eras, settings, generator)
        self.likeness = LikenessBranch(encoder, generator)
        self.centre, self.spread = float(np.median(target)), float(target.std()) + 1e-3

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.outputs(self.encoder(x))

    def outputs(self, encoded: Encoded) -> tuple[Tensor, Tensor, Tensor]:
        level, drift = self.value(encoded)
        return level * self.spread + self.centre, drift * self.spread, self.likeness(encoded)
