"""The choices of a training run."""

from dataclasses import dataclass
from pathlib import Path

from comps.errors import CompsError

ARCHITECTURES = ("light", "resnet50")
DEFAULT_MINUTES = 30.0
_LIMITS = {
    "max_minutes": (0.001, 1e6),
    "steps": (1, 10**9),
    "resolution_m": (0.02, 0.45),
    "batch": (2, 1024),
    "learning_rate": (1e-7, 1),
    "seed": (0, 2**31),
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Training ends at `max_minutes` or `steps`; with neither, after 30 minutes.

    `weights` is a safetensors file to start from, True for the published ones, or False for none.
    Left as None, the resolution follows from the labels and the rate from the architecture.
    """

    architecture: str = "light"
    weights: str | Path | bool = True
    max_minutes: float | None = None
    steps: int | None = None
    resolution_m: float | None = None
    batch: int = 16
    learning_rate: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES:
            raise CompsError(
                f"architecture must be {' or '.join(ARCHITECTURES)}, not {self.architecture!r}."
            )
        for name, (least, most) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise CompsError(f"{name} must be from {least:g} to {most:g}, not {value}.")

    @property
    def seconds(self) -> float | None:
        minutes = self.max_minutes or (None if self.steps else DEFAULT_MINUTES)
        return minutes and 60 * minutes

    @property
    def rate(self) -> float:
        return self.learning_rate or (1e-3 if self.architecture == "light" else 1e-4)
