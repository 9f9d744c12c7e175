"""Every setting, declared once. Flags, the config file and docs/settings.md derive from this."""

import json
from dataclasses import dataclass, field, fields
from typing import Any

from comps.errors import CompsError, suggest

MAX_RADIUS_M = 100_000.0
MAX_CANDIDATES = 500
# Settings that list numbers: the least, the greatest, and how many.
_LISTS = {"layers": (1, 2048, 8), "image_px": (32, 1024, 2), "ground_m": (5, 2000, 3)}
PRESETS: dict[str, dict[str, Any]] = {
    "published": {
        "fine_tune": True,
        "image_px": "512",
        "frozen_blocks": 7,
        "fine_tune_batch": 64,
        "optimiser": "sgd",
        "learning_rate": 0.025,
        "schedule": "warm-restarts",
        "dropout": 0.07,
        "layers": "400-200-100-50",
    }
}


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
    keep_apart: str = _setting(
        "",
        "An attribute, such as the property type, that a comparable must share with its subject.",
    )
    additions_window_days: int = _setting(
        365,
        "A sale is credited with the additions of a survey made within this many days of it.",
        within=(0, 36_500),
    )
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
    encoder: str = _setting(
        "tf_efficientnet_b1.ns_jft_in1k",
        "The image encoder: a timm model, open_clip:MODEL[:WEIGHTS], or a folder of weights.",
    )
    image_px: str = _setting("224", "A chip's side in pixels. Two sizes, as in 224-384, use both.")
    ground_m: str = _setting(
        "50", "A chip's side in metres. 50-200 looks at the parcel and at its surroundings."
    )
    fine_tune: bool = _setting(False, "Train the image encoder on pairs of sales.")
    frozen_blocks: int = _setting(
        7, "How many early blocks fine-tuning leaves as they are.", within=(0, 200)
    )
    fine_tune_steps: int = _setting(200, "Batches of fine-tuning.", within=(1, 10**7))
    fine_tune_batch: int = _setting(32, "Images in each of them.", within=(4, 4096))

    def __post_init__(self) -> None:
        for declared in fields(self):
            name, value, kind = declared.name, getattr(self, declared.name), type(declared.default)
            within, choices = declared.metadata["within"], declared.metadata["choices"]
            if hasattr(value, "item"):  # A numpy scalar.
                object.__setattr__(self, name, value := value.item())
            if type(value) is not kind and not (
                type(value) is int and (kind is float or name in _LISTS)
            ):
                raise CompsError(f"{name} must be of type {kind.__name__}, not {value!r}.")
            if within and not within[0] <= value <= within[1]:
                raise CompsError(
                    f"{name} must be from {within[0]:g} to {within[1]:g}, not {value}."
                )
            if choices and value not in choices:
                raise CompsError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        for name, (least, most, count) in _LISTS.items():
            object.__setattr__(self, name, text := str(getattr(self, name)))
            parts = text.split("-")
            if len(parts) > count or not all(
                p.isdecimal() and least <= int(p) <= most for p in parts
            ):
                raise CompsError(
                    f"{name} must be up to {count} numbers from {least} to {most}, joined by "
                    f"hyphens, not {text!r}."
                )
        if self.candidates < self.comparables:
            raise CompsError(f"candidates must be at least comparables ({self.comparables}).")

    @property
    def widths(self) -> list[int]:
        return [int(width) for width in self.layers.split("-")]

    @property
    def image_sizes(self) -> list[int]:
        return [int(px) for px in self.image_px.split("-")]

    @property
    def grounds_m(self) -> list[float]:
        return [float(metres) for metres in self.ground_m.split("-")]

    @classmethod
    def preset(cls, name: str, **changes: Any) -> "Settings":
        if name not in PRESETS:
            raise CompsError(f"There is no preset {name}. {suggest(name, PRESETS)}")
        return cls(**PRESETS[name] | changes)

    def to_toml(self) -> str:
        """A config file that gives these settings."""
        return "".join(f"{name} = {json.dumps(value)}\n" for name, value in vars(self).items())

    def retraining_changes(self, other: "Settings") -> list[str]:
        """The settings that differ from `other`'s in a way that needs another model."""
        names = [declared.name for declared in fields(self) if declared.metadata["retrains"]]
        return [name for name in names if getattr(self, name) != getattr(other, name)]
