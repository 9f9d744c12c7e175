"""The tower's image branch: what a picture says of a price beyond the attributes and the place.

Image features are first cleared of all that those predict, and a ridge regression then explains
the tower's out-of-fold residuals with the rest. A property with no picture thus gets exactly the
value that it would have had without imagery, and useless imagery shrinks to nothing.
"""

import torch
from torch import Tensor, nn

from comps.features.properties import FOLDS
from comps.training.tower_network import Encoded, TowerNetwork

_LOOKS = 4  # Principal components that join the embedding, beside the effect on value.
_GROSS_PER_LOOK = 0.015  # What a standard deviation of one counts for, as a gross adjustment.
_PENALTIES = (10, 30, 100, 300, 1e3, 3e3, 1e4, 1e5, 1e9)
_LEAST_PER_LEVEL = 20


def _ridge(gram: Tensor, moments: Tensor, penalty: float) -> Tensor:
    return torch.linalg.solve(gram + penalty * torch.eye(len(gram)), moments)


def _value_weights(surprise: Tensor, residual: Tensor, fold: Tensor) -> Tensor:
    """[features, FOLDS], at the penalty that does best on the folds left out."""
    wanted = (residual - residual.median()).clamp(-2 * residual.std(), 2 * residual.std())
    shown = [(surprise[fold != k], wanted[fold != k]) for k in range(FOLDS)]
    sums = [(x.T @ x, x.T @ y) for x, y in shown]
    tried = [torch.stack([_ridge(*s, penalty) for s in sums], dim=1) for penalty in _PENALTIES]
    return min(tried, key=lambda w: float(((surprise * w.T[fold]).sum(1) - wanted).square().mean()))


class SeeingTower(nn.Module):
    """The trained tower with an image branch, fitted on sales that have a picture."""

    def __init__(
        self, tower: TowerNetwork, x: Tensor, image: Tensor, residual: Tensor, fold: Tensor
    ) -> None:
        super().__init__()
        self.tower, encoded = tower, tower.encoder(x)
        counts = encoded.category_rows.flatten().bincount(minlength=tower.encoder.level_count)
        common = (counts >= _LEAST_PER_LEVEL).nonzero()[:, 0]
        levels = (torch.arange(len(counts))[:, None] == common).float()
        categories = torch.zeros(len(x), len(counts)).scatter_(1, encoded.category_rows, 1) @ levels
        known = torch.cat([encoded.numbers, encoded.places, categories], dim=1).double()
        mean, usual, image = known.mean(dim=0), image.double().mean(dim=0), image.double()
        known -= mean
        predicted = _ridge(known.T @ known, known.T @ (image - usual), 3.0)
        surprise = image - usual - known @ predicted

        members = _value_weights(surprise, residual.double(), fold)
        axes = torch.linalg.eigh(surprise.T @ surprise)[1][:, -_LOOKS:]
        looks = _GROSS_PER_LOOK * axes / ((surprise @ axes).std(dim=0) + 1e-6)
        outputs = torch.cat([members, members.mean(dim=1, keepdim=True), looks], dim=1)
        self.usual_look = float((surprise @ outputs[:, FOLDS:]).square().sum(dim=1).mean().sqrt())
        self.from_image, self.offset = (
            outputs.float(),
            ((mean @ predicted - usual) @ outputs).float(),
        )
        widths = [encoded.numbers.shape[1], encoded.places.shape[1], len(common)]
        self.from_numbers, self.from_places, by_level = (-predicted @ outputs).float().split(widths)
        self.from_categories = levels @ by_level

    def _sight(self, encoded: Encoded, image: Tensor) -> Tensor:
        seen = image @ self.from_image + encoded.numbers @ self.from_numbers + self.offset
        seen = seen + encoded.codes(self.from_places, self.from_categories)
        return seen * (image.abs().sum(dim=1, keepdim=True) > 0)

    def forward(self, x: Tensor, image: Tensor) -> tuple[Tensor, ...]:
        level, drift, likeness = self.tower.outputs(encoded := self.tower.encoder(x))
        sight = self._sight(encoded, image)
        return level, drift, torch.cat([likeness, sight[:, FOLDS:]], dim=1), sight[:, :FOLDS]
