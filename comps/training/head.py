"""The pair head, trained against valuation error on sales that stand in for subjects."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu, smooth_l1_loss

from comps.features.market_index import YEAR_DAYS, robust_spread
from comps.features.properties import NEVER, Seekers, take
from comps.features.suspects import REPEATED
from comps.model.head import Head
from comps.model.tower import Tower
from comps.networks.exporting import export
from comps.settings import Settings
from comps.training.descent import descend
from comps.valuation.judgement import Judgement
from comps.valuation.pairs import LOG_DAYS, LOG_DISTANCE, ROOT_UNLIKENESS, find_pairs
from comps.valuation.pool import Pool

_WIDTH = 32
_MOST_SUBJECTS = 30_000
_MOST_LAG_DAYS = 240
_EPOCHS = 8
_PERCENT_SHARE = 0.2  # How far the loss leans from log error to percentage error.
_GROSS_PENALTY = 0.008  # What an appraiser's wish for small adjustments may cost in error.
_LONE_PENALTY = 0.012  # And the wish that a value rest on several sales, not on one or two.
_LEAST_KEPT = 0.15  # Of an ordinary residual, so that the comparables always have a say.
_DISTRUST = 60.0  # Puts a suspect sale behind every sound one, and an empty place behind both.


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
        self.centre = features.mean(dim=0)
        self.scale = 1 / (features.std(dim=0, correction=0) + 0.05)
        self.usual_error = usual_error
        self.first = Dense(features.shape[1], _WIDTH, generator)
        self.second = Dense(_WIDTH, _WIDTH, generator)
        self.score = Dense(_WIDTH, 1, generator, gain=0.1)
        self.prior = torch.zeros(features.shape[1], 1)
        self.prior[[LOG_DISTANCE, LOG_DAYS, ROOT_UNLIKENESS], 0] = torch.tensor([-0.7, -0.2, -1.0])
        self.group = Dense(_WIDTH + 3, _WIDTH, generator)
        self.member = Dense(_WIDTH + 2, _WIDTH, generator)
        self.gate = Dense(_WIDTH, 1, generator, gain=0.1)
        self.spread = Dense(_WIDTH, 1, generator, gain=0.1)

    def rank(self, features: Tensor, trust: Tensor) -> tuple[Tensor, Tensor]:
        hidden = silu(self.second(silu(self.first((features - self.centre) * self.scale))))
        score = (self.score(hidden) + features @ self.prior)[:, :, 0]
        return hidden, score + (trust - 1) * _DISTRUST

    def judge(self, hidden: Tensor, score: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
        """The part of each residual to keep, and the log of the spread over the usual one."""
        weight = score.softmax(dim=1)[:, :, None]
        surprise = 3 * torch.tanh(residual[:, :, None] / (3 * self.usual_error))
        consensus = (weight * surprise).sum(dim=1, keepdim=True)
        dissent = (surprise - consensus).abs()
        shared = (weight * torch.cat([hidden, dissent, weight], dim=2)).sum(dim=1, keepdim=True)
        group = self.group(torch.cat([shared, consensus], dim=2))
        member = self.member(torch.cat([hidden, dissent, surprise * consensus], dim=2))
        floor = _LEAST_KEPT / (1 + (residual / (3 * self.usual_error)) ** 4)
        gate = floor + (1 - floor) * torch.sigmoid(self.gate(silu(member + group)))[:, :, 0]
        return gate * residual, self.spread(silu(group))[:, 0, 0]

    def widen(
        self, learned: Tensor, score: Tensor, features: Tensor, residual: Tensor, trust: Tensor
    ) -> Tensor:
        """The spread. Comparables that are few, far, old or at odds always add to it, even where
        the market has too few such cases to learn that from."""
        weight = score.detach().softmax(dim=1)
        tame = (residual / self.usual_error).clamp(-4, 4)
        at_odds = (tame - (weight * tame).sum(dim=1, keepdim=True)).square()
        km = features[:, :, LOG_DISTANCE].exp() / 1000
        years = features[:, :, LOG_DAYS].exp() / YEAR_DAYS
        doubts = (weight * (0.1 * at_odds + 0.15 * km + 0.04 * years)).sum(dim=1)
        few = 1 / ((trust == 1).float().sum(dim=1) + 0.5)
        return self.usual_error * (0.7 * (2 * learned.clamp(-1.5, 2)).exp() + doubts + few).sqrt()

    def forward(self, features: Tensor, residual: Tensor, trust: Tensor) -> tuple[Tensor, ...]:
        """The part of each pair's residual to keep, and each subject's spread."""
        hidden, score = self.rank(features, trust)
        kept, learned = self.judge(hidden, score, residual)
        return kept, self.widen(learned, score, features, residual, trust)


class _Ranking(nn.Module):
    def __init__(self, head: PairHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: Tensor, trust: Tensor) -> Tensor:
        return self.head.rank(features, trust)[1]


def practice_subjects(pool: Pool, most: int, seed: int) -> tuple[Seekers, np.ndarray]:
    """Sales as subjects, each judged by the member that never saw it, and their rows in the pool.

    Half see only sales from some time before their own, as real subjects do. The others see later
    ones too, which gives them the density of the finished index.
    """
    random = np.random.default_rng(seed)
    rows = np.sort(random.permutation(np.flatnonzero(pool.suspect != REPEATED))[:most])
    sales = take(pool.sales, rows)
    day = sales.properties.day
    lagged = day - 30 * random.integers(0, _MOST_LAG_DAYS // 30, len(rows))
    early = (random.random(len(rows)) < 0.5) & (lagged > np.quantile(day, 0.1))
    before_day = np.where(early, lagged // 7 * 7, NEVER).astype(np.int32)
    return Seekers(sales.properties, before_day, sales.parcel_key, sales.fold), rows


def train_head(tower: Tower, pool: Pool, settings: Settings, judgement: Judgement) -> Head:
    generator = torch.Generator().manual_seed(settings.seed)
    subjects, own_rows = practice_subjects(pool, _MOST_SUBJECTS, settings.seed)
    pairs = find_pairs(subjects, tower, pool, settings.radius_m, settings.candidates, judgement)
    truth, trust = pool.residual[own_rows], torch.from_numpy(pairs.trust)
    features, residual = torch.from_numpy(pairs.features), torch.from_numpy(pairs.residual)
    gross, wanted = torch.from_numpy(pairs.gross), torch.from_numpy(truth).float()
    usable = trust[:, 0].nonzero()[:, 0]
    seen = features[trust > 0][::7] if len(usable) else features[:, 0]
    usual_error = max(robust_spread(truth), 0.02)
    head = PairHead(seen, usual_error, generator)

    def valuation_loss(rows: Tensor, score: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
        miss = (score.log_softmax(dim=1) + kept).logsumexp(dim=1) - wanted[rows]
        leaning = miss.lerp(torch.expm1(miss.clamp(max=0.7)), _PERCENT_SHARE)
        return smooth_l1_loss(leaning, torch.zeros_like(miss), beta=usual_error / 4), miss.detach()

    def loss_of(batch: Tensor) -> Tensor:
        rows = usable[batch]
        hidden, score = head.rank(features[rows], trust[rows])
        best = score.topk(settings.comparables, dim=1).indices
        chosen = (torch.arange(len(rows))[:, None], best)
        shown = [part[rows[:, None], best] for part in (features, residual, trust)]
        kept, learned = head.judge(hidden[chosen], score[chosen], shown[1])
        spread = head.widen(learned, score[chosen], *shown)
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
    inputs = {"features": features[:3], "residual": residual[:3], "trust": trust[:3]}
    judging = export(head.eval(), inputs, ["kept", "spread"], free_axes=(0, 1))
    del inputs["residual"]
    return Head(export(_Ranking(head), inputs, ["score"], free_axes=(0, 1)), judging)
