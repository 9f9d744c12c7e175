"""The ensemble's deep model: a Siamese network trained on similar-or-not labels."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from comps.features.properties import Properties, take
from comps.model.tower import Tower
from comps.settings import Settings
from comps.training.descent import descend
from comps.training.source.examples import Examples
from comps.training.tower_network import Encoded, Encoder

_CODE_WIDTH = 16
_LATENT_WIDTH = 8
_EPOCHS = 5
_BATCH = 512


def mlp(widths: list[int], dropout: float) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [nn.Linear(inputs, outputs), nn.SiLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))


class SiameseClassifier(nn.Module):
    """Both properties pass through one network. An MLP reads the results and the differences."""

    def __init__(self, encoder: Encoder, extras: int, differences: int, settings: Settings) -> None:
        super().__init__()
        self.place_codes = nn.Parameter(torch.zeros(encoder.landmark_count, _CODE_WIDTH))
        self.category_codes = nn.Parameter(torch.zeros(encoder.level_count, _CODE_WIDTH))
        # A large epsilon keeps a rare ramp, whose variance is tiny, from being blown up.
        self.normalise = nn.BatchNorm1d(encoder.width + extras, eps=0.5)
        self.side = mlp(
            [encoder.width + extras + _CODE_WIDTH, *settings.widths, _LATENT_WIDTH],
            settings.dropout,
        )
        self.normalise_differences = nn.BatchNorm1d(differences)
        self.pair = mlp([2 * _LATENT_WIDTH + differences, 32, 16, 1], settings.dropout)

    def forward(self, both: Encoded, extras: Tensor, differences: Tensor) -> Tensor:
        numbers = self.normalise(torch.cat([both.numbers, extras], dim=1))
        codes = both.codes(self.place_codes, self.category_codes)
        one, other = self.side(torch.cat([numbers, codes], dim=1)).chunk(2)
        compared = [(one - other).abs(), (one + other) / 8, self.normalise_differences(differences)]
        return self.pair(torch.cat(compared, dim=1))[:, 0]


class DeepModel:
    """`seen` lists the image features that it reads."""

    def __init__(
        self,
        tower: Tower,
        sales: Properties,
        seen: np.ndarray,
        differences: int,
        settings: Settings,
    ) -> None:
        self.tower, self.seen, self.settings = tower, seen, settings
        x = tower.scaling.model_input(sales)
        self.encoder = Encoder(x, tower.scaling.is_category, tower.by_importance(), settings.seed)
        self.network = SiameseClassifier(self.encoder, 1 + len(seen), differences, settings)

    def _logits(self, subjects: Properties, sales: Properties, examples: Examples) -> Tensor:
        sides = (take(subjects, examples.subject), take(sales, examples.sale))
        x = np.concatenate([self.tower.scaling.model_input(side) for side in sides])
        extras = np.concatenate(
            [
                np.column_stack([self.tower.eras(s.day).mean(axis=1), s.image[:, self.seen]])
                for s in sides
            ]
        )
        encoded = self.encoder(torch.from_numpy(x))
        return self.network(
            encoded, torch.from_numpy(extras).float(), torch.from_numpy(examples.differences)
        )

    def fit(
        self, subjects: Properties, sales: Properties, examples: Examples, similar: np.ndarray
    ) -> None:
        labels = torch.from_numpy(similar).float()

        def loss_of(rows: Tensor) -> Tensor:
            logits = self._logits(subjects, sales, take(examples, rows.numpy()))
            return binary_cross_entropy_with_logits(logits, labels[rows])

        descend(
            self.network,
            loss_of,
            count=len(labels),
            batch=_BATCH,
            steps=max(200, _EPOCHS * len(labels) // _BATCH),
            generator=torch.Generator().manual_seed(self.settings.seed),
            rate=self.settings.learning_rate,
            decay=0.2,
            optimiser=self.settings.optimiser,
            schedule=self.settings.schedule,
        )

    def predict(self, subjects: Properties, sales: Properties, examples: Examples) -> np.ndarray:
        blocks = (take(examples, slice(at, at + 1024)) for at in range(0, len(examples.sale), 1024))
        with torch.no_grad():
            return (
                torch.cat([self._logits(subjects, sales, block) for block in blocks])
                .sigmoid()
                .numpy()
            )
