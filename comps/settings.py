"""Every setting, declared once. Flags, the config file and docs/settings.md derive from this."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from comps.errors import CompsError, suggest

MAX_RADIUS_M = 100_000.0
MAX_CANDIDATES = 500


def _setting(
    default: Any,
    about: str,
    *,
    within: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
    retrains: bool = True,
) -> Any:
    metadata = {"about": about, "within": within, "choices": choices, "retrains": retrains}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """How a model is trained and a build answers."""

    radius_m: float = _setting(
        3000.0, "Comparables lie within this many metres.", within=(1, MAX_RADIUS_M)
    )
    comparables: int = _setting(10, "How many comparables a value rests on.", within=(1, 100))
    candidates: int = _setting(
        40, "How many sales the pair head chooses among.", within=(1, MAX_CANDIDATES)
    )
    similarity_threshold: float = _setting(
        0.2,
        "Two prices are similar when the higher is within this share above the lower.",
        within=(0.01, 2),
    )
    method: str = _setting(
        "adjusted",
        "adjusted averages adjusted prices. source averages the prices, as paid, of the sales that "
        "an ensemble finds similar.",
        choices=("adjusted", "source"),
    )
    min_similarity: float = _setting(
        0.5, "The source method uses no sale less similar than this.", within=(0, 1), retrains=False
    )
    price_basis: str = _setting(
        "auto",
        "Compare total prices, or prices per unit of land_area. auto is per-area when land_area "
        "is named with --column or is the only numeric attribute.",
        choices=("auto", "total", "per-area"),
    )
    unit_prices: bool = _setting(False, "The price column is per unit of land_area, not a total.")
    likeness: float = _setting(
        1.0,
        "How much likeness counts against distance in finding candidates. 0 takes the nearest.",
        within=(0, 100),
    )
    seed: int = _setting(0, "Seed of all training.", within=(0, 2**31 - 100))
    epochs: int = _setting(30, "Passes over the sales in training the tower.", within=(1, 1000))
    layers: str = _setting("64-64", "Widths of the tower's hidden layers.")
    learning_rate: float = _setting(0.008, "The tower's highest learning rate.", within=(1e-6, 1))
    dropout: float = _setting(0.0, "Share of hidden units dropped in training.", within=(0, 0.9))
    optimiser: str = _setting(
        "adamw", "sgd has Nesterov momentum of 0.9.", choices=("adamw", "sgd")
    )
    schedule: str = _setting(
        "one-cycle",
        "How the learning rate moves.",
        choices=("one-cycle", "cosine", "warm-restarts"),
    )

    def __post_init__(self) -> None:
        for declared in fields(self):
            name, value, kind = declared.name, getattr(self, declared.name), type(declared.default)
            within, choices = declared.metadata["within"], declared.metadata["choices"]
            if hasattr(value, "item"):  # A numpy scalar.
                object.__setattr__(self, name, value := value.item())
            if type(value) is not kind and not (kind is float and type(value) is int):
                raise CompsError(f"{name} must be of type {kind.__name__}, not {value!r}.")
            if within and not within[0] <= value <= within[1]:
                raise CompsError(
                    f"{name} must be from {within[0]:g} to {within[1]:g}, not {value}."
                )
            if choices and value not in choices:
                raise CompsError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        if not all(w.isdecimal() and 0 < int(w) <= 2048 for w in self.layers.split("-")):
            raise CompsError(f"layers must be widths up to 2048, as in 64-64, not {self.layers!r}.")
        if self.candidates < self.comparables:
            raise CompsError(f"candidates must be at least comparables ({self.comparables}).")

    @property
    def widths(self) -> list[int]:
        return [int(width) for width in self.layers.split("-")]

    def to_toml(self) -> str:
        """A config file that gives these settings."""
        return "".join(f"{name} = {json.dumps(value)}\n" for name, value in vars(self).items())

    def retraining_changes(self, other: "Settings") -> list[str]:
        """The settings that differ from `other`'s in a way that needs another model."""
        names = [declared.name for declared in fields(self) if declared.metadata["retrains"]]
        return [name for name in names if getattr(self, name) != getattr(other, name)]


def load_settings(config: str | Path | None, overrides: Mapping[str, Any]) -> Settings:
    """The defaults, then a TOML file's values, then the overrides that are not None."""
    values: dict[str, Any] = {}
    if config is not None:
        import tomllib

        try:
            values = tomllib.loads(Path(config).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise CompsError(f"{config}: not a readable TOML file: {error}") from None
    values = {name.replace("-", "_"): value for name, value in values.items()}
    values |= {name: value for name, value in overrides.items() if value is not None}
    known = [declared.name for declared in fields(Settings)]
    for name in values.keys() - known:
        raise CompsError(f"There is no setting {name}. {suggest(name, known)}")
    return Settings(**values)
