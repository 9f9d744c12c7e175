"""The pair head, trained against valuation error on sales that stand in for subjects."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu, smooth_l1_loss

from comps.features.market_index import robust_spread
from comps.features.properties import NEVER, take
from comps.model.tower import Tower
from comps.settings import Settings
from comps.training.descent import descend, export
from comps.valuation.pairs import Pairs, find_pairs
from comps.valuation.pool import Pool

_WIDTH = 24
_MOST_SUBJECTS = 30_000
_MOST_LAG_DAYS = 240
_EPOCHS = 8
_PERCENT_SHARE = 0.3  # How far the loss leans from log error to percentage error.
_GROSS_PENALTY = 0.01  # What an appraiser's wish for small adjustments may cost in error.
_LONE_PENALTY = 0.02  # And the wish that a value rest on several sales, not on one or two.
_LEAST_KEPT = 0.2  # Of an ordinary residual, so that the comparables always have a say.
_ABSURD_SHARE = 0.004


class Dense(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, generator: torch.Generator, gain: float = 1
    ) -> None:
        super().__init__()
        bound = gain / inputs**0.5
        weight = torch.empty(inputs, outputs).uniform_(-bound, bound, generator=generator)
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias


class PairHead(nn.Module):
    """Scores each pair alone, then lets the pairs together decide how far to believe each price.

    Untrained, it prefers near, recent and alike sales and keeps half of each residual. A small
    market, which gives it little training, stays close to that.
    """

    def __init__(self, features: Tensor, usual_error: float, generator: torch.Generator) -> None:
        super().__init__()
        self.centre, self.scale = (
            features.mean(dim=0),
            1 / (features.std(dim=0, correction=0) + 0.05),
        )
        self.usual_error = usual_error
        self.first = Dense(features.shape[1], _WIDTH, generator)
        self.second = Dense(_WIDTH, _WIDTH, generator)
        self.score = Dense(_WIDTH, 1, generator, gain=0.1)
        self.prior = torch.zeros(features.shape[1], 1)
        self.prior[:3, 0] = torch.tensor([-0.7, -0.2, -1.0])
        self.group = Dense(_WIDTH + 3, _WIDTH, generator)
        self.member = Dense(_WIDTH + 2, _WIDTH, generator)
        self.gate = Dense(_WIDTH, 1, generator, gain=0.1)
        self.spread = Dense(_WIDTH, 1, generator, gain=0.1)

    def rank(self, features: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        hidden = silu(self.second(silu(self.first((features - self.centre) * self.scale))))
        score = (self.score(hidden) + features @ self.prior)[:, :, 0]
        return hidden, score + (present - 1) * 1e4

    def judge(self, hidden: Tensor, score: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
        weight = score.softmax(dim=1)[:, :, None]
        surprise = 3 * torch.tanh(residual[:, :, None] / (3 * self.usual_error))
        consensus = (weight * surprise).sum(dim=1, keepdim=True)
        dissent = (surprise - consensus).abs()
        shared = (weight * torch.cat([hidden, dissent, weight], dim=2)).sum(dim=1, keepdim=True)
        group = self.group(torch.cat([shared, consensus], dim=2))
        member = self.member(torch.cat([hidden, dissent, surprise * consensus], dim=2))
        floor = _LEAST_KEPT / (1 + (residual / (3 * self.usual_error)) ** 4)
        gate = floor + (1 - floor) * torch.sigmoid(self.gate(silu(member + group)))[:, :, 0]
        return gate * residual, self.usual_error * self.spread(silu(group))[:, 0, 0].exp()

    def forward(self, features: Tensor, residual: Tensor, present: Tensor) -> tuple[Tensor, ...]:
        """Each pair's score and the part of its residual to keep, and each subject's spread."""
        hidden, score = self.rank(features, present)
        return score, *self.judge(hidden, score, residual)


def _practice_pairs(tower: Tower, pool: Pool, settings: Settings) -> tuple[Pairs, np.ndarray]:
    """Sales as subjects, each judged by the member that never saw it, with its true residual.

    Half see only sales from some time before their own, as real subjects do. The others see later
    ones too, which gives them the density of the finished index. A few candidates get an absurd
    price, so that the head learns to pass over those even where the market has had none.
    """
    random = np.random.default_rng(settings.seed)
    rows = np.sort(random.permutation(len(pool.cell))[:_MOST_SUBJECTS])
    sales = take(pool.sales, rows)
    day = sales.properties.day
    lagged = day - 30 * random.integers(0, _MOST_LAG_DAYS // 30, len(rows))
    early = (random.random(len(rows)) < 0.5) & (lagged > np.quantile(day, 0.1))
    before_day = np.where(early, lagged // 7 * 7, NEVER).astype(np.int32)
    absurd = random.random(len(pool.cell)) < _ABSURD_SHARE
    error = random.choice([-1, 1], len(absurd)) * random.uniform(1.2, 2.6, len(absurd))
    spoiled = pool._replace(residual=pool.residual + absurd * error)
    pairs = find_pairs(
        sales.properties,
        before_day,
        sales.parcel_key,
        sales.fold,
        tower,
        spoiled,
        settings.radius_m,
        settings.candidates,
    )
    return pairs, pool.residual[rows]


def train_head(tower: Tower, pool: Pool, settings: Settings) -> bytes:
    generator = torch.Generator().manual_seed(settings.seed)
    pairs, truth = _practice_pairs(tower, pool, settings)
    present = torch.from_numpy(pairs.candidates.row >= 0).float()
    features, residual = torch.from_numpy(pairs.features), torch.from_numpy(pairs.residual)
    gross, wanted = torch.from_numpy(pairs.gross), torch.from_numpy(truth).float()
    usable = present[:, 0].nonzero()[:, 0]
    seen = features[present > 0][::7] if len(usable) else features[:, 0]
    usual_error = max(robust_spread(truth), 0.02)
    head = PairHead(seen, usual_error, generator)

    def valuation_loss(rows: Tensor, score: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
        miss = (score.log_softmax(dim=1) + kept).logsumexp(dim=1) - wanted[rows]
        leaning = miss.lerp(torch.expm1(miss.clamp(max=0.7)), _PERCENT_SHARE)
        return smooth_l1_loss(leaning, torch.zeros_like(miss), beta=usual_error / 4), miss.detach()

    def loss_of(batch: Tensor) -> Tensor:
        rows = usable[batch]
        hidden, score = head.rank(features[rows], present[rows])
        best = score.topk(settings.comparables, dim=1).indices
        chosen = (torch.arange(len(rows))[:, None], best)
        kept, spread = head.judge(hidden[chosen], score[chosen], residual[rows][chosen])
        loss, miss = valuation_loss(rows, score[chosen], kept)
        # Judging all candidates too teaches the ranking about those that it left out.
        wide, _ = valuation_loss(rows, score, head.judge(hidden, score, residual[rows])[0])
        share = score.softmax(dim=1)
        wishes = share * (_GROSS_PENALTY * gross[rows] + _LONE_PENALTY * share)
        surprise = (spread.log() + 2**0.5 * miss.abs().clamp(max=8 * usual_error) / spread).mean()
        return (loss + wide) / 2 + wishes.sum(dim=1).mean() + 0.3 * usual_error * surprise

    if len(usable):
        steps = _EPOCHS * len(usable) // 256
        rate = 0.01 * min(1, len(usable) / 3000) ** 0.5
        descend(
            head, loss_of, count=len(usable), batch=256, steps=steps, generator=generator, rate=rate
        )
    inputs = {"features": features[:3], "residual": residual[:3], "present": present[:3]}
    return export(head.eval(), inputs, ["score", "kept", "spread"], free_axes=2)
