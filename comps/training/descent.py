"""The one gradient-descent loop."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import lr_scheduler


def batches(count: int, size: int, steps: int, generator: torch.Generator) -> Iterator[Tensor]:
    """Rows in shuffled passes."""
    size, waiting = min(size, count), torch.zeros(0, dtype=torch.long)
    for _ in range(steps):
        if len(waiting) < size:
            waiting = torch.cat([waiting, torch.randperm(count, generator=generator)])
        rows, waiting = waiting[:size], waiting[size:]
        yield rows


def descend(
    network: nn.Module,
    loss_of: Callable[[Tensor], Tensor],
    *,
    count: int,
    batch: int,
    steps: int,
    generator: torch.Generator,
    rate: float,
    decay: float = 0.05,
    optimiser: str = "adamw",
    schedule: str = "one-cycle",
    gentle: tuple[nn.Module, float] | None = None,
) -> None:
    """Train `network` to lower the loss of batches of rows, and leave it in evaluation mode.

    `gentle` is a part of the network, and the share of the rate at which that part learns.
    """
    steps = max(steps, 20)
    slow = dict.fromkeys(gentle[0].parameters()) if gentle else {}
    groups: list[dict[str, Any]] = [{"params": [p for p in network.parameters() if p not in slow]}]
    groups += [{"params": list(slow), "lr": rate * gentle[1]}] if gentle else []
    stepper = (
        torch.optim.AdamW(groups, rate, weight_decay=decay, fused=True)
        if optimiser == "adamw"
        else torch.optim.SGD(groups, rate, momentum=0.9, nesterov=True)
    )
    scheduler: lr_scheduler.LRScheduler
    if schedule == "one-cycle":
        peaks = [group["lr"] for group in stepper.param_groups]
        scheduler = lr_scheduler.OneCycleLR(stepper, peaks, steps, pct_start=0.15)
    elif schedule == "cosine":
        scheduler = lr_scheduler.CosineAnnealingLR(stepper, steps)
    else:
        scheduler = lr_scheduler.CosineAnnealingWarmRestarts(stepper, -(-steps // 7), T_mult=2)
    network.train()
    for rows in batches(count, batch, steps, generator):
        stepper.zero_grad()
        loss_of(rows).backward()
        stepper.step()
        scheduler.step()
    network.eval()
