"""Distils the ensemble into a small pair head, which answers without forests or torch."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy, silu

from comps.model.tower import Tower
from comps.networks.exporting import export
from comps.settings import Settings
from comps.training.descent import descend
from comps.training.head import Dense, practice_subjects
from comps.training.source.ensemble import Ensemble
from comps.training.source.examples import PairSampler
from comps.valuation.pool import Pool

_SUBJECTS = 4000
_WIDTH = 32
_STEPS = 1500


class SourceHead(nn.Module):
    def __init__(self, features: Tensor, generator: torch.Generator) -> None:
        super().__init__()
        self.centre = features.mean(dim=0)
        self.scale = 1 / (features.std(dim=0, correction=0) + 0.05)
        self.first = Dense(features.shape[1], _WIDTH, generator)
        self.second = Dense(_WIDTH, _WIDTH, generator)
        self.last = Dense(_WIDTH, 1, generator)

    def forward(self, features: Tensor) -> Tensor:
        hidden = silu(self.second(silu(self.first((features - self.centre) * self.scale))))
        return self.last(hidden).sigmoid()[..., 0]


def distil(ensemble: Ensemble, tower: Tower, pool: Pool, settings: Settings) -> bytes:
    """The head copies the ensemble's scores, on random pairs and on pairs that the index finds."""
    subjects, _ = practice_subjects(pool, _SUBJECTS, settings.seed + 1)
    sampler = PairSampler(tower, pool, settings.radius_m, settings.seed + 1)
    draws = [sampler.draw(subjects, 15), sampler.draw(subjects, 20, at_random=False)]
    features = torch.from_numpy(
        np.concatenate([d.pairs.without_prices()[d.pairs.trust == 1] for d in draws])
    )
    taught = np.concatenate([ensemble.similarity(d.subjects, pool, d.examples) for d in draws])
    wanted = torch.from_numpy(taught).float().clamp(0, 1)
    generator = torch.Generator().manual_seed(settings.seed)
    head = SourceHead(features, generator)

    def loss_of(rows: Tensor) -> Tensor:
        return binary_cross_entropy(head(features[rows]), wanted[rows])

    descend(
        head, loss_of, count=len(wanted), batch=512, steps=_STEPS, generator=generator, rate=0.01
    )
    return export(
        head, {"features": features[:6].reshape(2, 3, -1)}, ["similarity"], free_axes=(0, 1)
    )
