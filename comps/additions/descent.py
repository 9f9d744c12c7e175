"""Gradient descent that is scheduled by the clock, and that can be killed and resumed."""

import time
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from comps.additions.network import Network
from comps.additions.sampling import Sampler
from comps.errors import CompsError
from comps.files import replacing
from comps.networks.devices import device
from comps.progress import log

_CHECKPOINT_EVERY_S = 60
_MINING_AT = (0.12, 0.28, 0.45, 0.62, 0.8)
_MINING_SHARE = 0.025
_WARM_UP = 0.04


@dataclass
class Budget:
    """Training ends at `seconds` or at `steps`, whichever is given and comes first."""

    seconds: float | None
    steps: int | None
    step: int = 0
    started: float = field(default_factory=lambda: time.monotonic())

    @property
    def spent_s(self) -> float:
        return time.monotonic() - self.started

    @property
    def progress(self) -> float:
        return max(self.spent_s / (self.seconds or np.inf), self.step / (self.steps or np.inf))


class Descent:
    """`fingerprint` names the data and settings. A checkpoint of any others is not resumed."""

    def __init__(
        self, network: Network, sampler: Sampler, budget: Budget, checkpoint: Path, fingerprint: str
    ) -> None:
        self.network, self.sampler, self.budget = network, sampler, budget
        self.checkpoint, self.fingerprint = checkpoint, fingerprint
        self.average = deepcopy(network).eval().requires_grad_(False)
        self.optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)

    def run(self, batch: int, rate: float) -> Network:
        """Returns a running average of the weights, which is steadier than the last of them."""
        self._resume()
        budget, losses, saved_s = self.budget, [], self.budget.spent_s
        mining = [share for share in _MINING_AT if share > budget.progress]
        self.network.train()
        while (progress := budget.progress) < 1 or not budget.step:
            warmth = min(1, progress / _WARM_UP + 0.02, (budget.step + 1) / 10)
            losses.append(self._step(batch, rate * warmth * min(1, 1.5 * max(1 - progress, 0.01))))
            if mining and progress > mining[0]:
                mining = [share for share in mining if share > progress]
                self._mine()
            if budget.spent_s - saved_s > _CHECKPOINT_EVERY_S:
                self.save()
                log.info(
                    f"Training: {progress:.0%}, step {budget.step:,}, loss {np.mean(losses):.3f}, "
                    f"{len(self.sampler.alarms):,} false alarms mined."
                )
                losses, saved_s = [], budget.spent_s
        self.save()
        return self.average

    def _step(self, batch: int, rate: float) -> float:
        pictures, targets = self.sampler.batch(batch)
        targets = [{name: part.to(device()) for name, part in one.items()} for one in targets]
        loss = torch.stack(list(self.network(pictures, targets)[1].values())).sum()
        if not loss.isfinite():
            raise CompsError("Training diverged. Train again with a lower --learning-rate.")
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 5, foreach=True)
        self.optimiser.step()
        self.budget.step += 1
        share, latest = min(1, 15 / self.budget.step), self.network.state_dict()
        for name, average in self.average.state_dict().items():
            if average.is_floating_point():
                average.lerp_(latest[name], share)
        return loss.item()

    def _mine(self) -> None:
        """A tile takes about an eighth of a step, so either limit gives mining the same share."""
        budget, tiles = self.budget, count()
        until = budget.spent_s + _MINING_SHARE * (budget.seconds or np.inf)
        most = 8 * _MINING_SHARE * (budget.steps or np.inf)
        self.sampler.mine(self.average, lambda: budget.spent_s < until and next(tiles) < most)

    def save(self) -> None:
        tensors = {f"network.{name}": part for name, part in self.network.state_dict().items()}
        tensors |= {f"average.{name}": part for name, part in self.average.state_dict().items()}
        for number, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"moments{number}.{name}": part for name, part in moments.items()}
        tensors["sampler.alarms"] = torch.from_numpy(self.sampler.alarms)
        facts = {
            "fingerprint": self.fingerprint,
            "step": str(self.budget.step),
            "spent_s": str(self.budget.spent_s),
        }
        with replacing(self.checkpoint) as draft:
            draft.write_bytes(save({k: v.cpu().contiguous() for k, v in tensors.items()}, facts))

    def _resume(self) -> None:
        if not self.checkpoint.exists():
            return
        groups: dict[str, dict[str, torch.Tensor]] = {}
        try:
            with safe_open(self.checkpoint, "pt") as file:
                facts = file.metadata() or {}
                for key in file.offset_keys():
                    group, _, name = key.partition(".")
                    groups.setdefault(group, {})[name] = file.get_tensor(key)
        except SafetensorError:
            facts = {}
        if facts.get("fingerprint") != self.fingerprint:
            log.warning(f"{self.checkpoint} is not of this data and these settings. Starting anew.")
            return
        self.network.load_state_dict(groups["network"])
        self.average.load_state_dict(groups["average"])
        for number, weights in enumerate(self.network.parameters()):
            if moments := groups.get(f"moments{number}"):
                # The fused optimiser needs each moment laid out in memory as its weights are.
                self.optimiser.state[weights] = {
                    name: torch.empty_like(weights).copy_(part) if part.ndim else part.to(device())
                    for name, part in moments.items()
                }
        self.sampler.alarms = groups["sampler"]["alarms"].numpy()
        self.budget.step = int(facts["step"])
        self.budget.started = time.monotonic() - float(facts["spent_s"])
        self.sampler.random = np.random.default_rng(self.budget.step)  # Not the first crops again.
        log.info(f"Resuming from step {self.budget.step:,}.")
