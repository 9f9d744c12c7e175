"""A model file: safetensors weights, with a card in JSON that says how to use them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from comps.errors import CompsError
from comps.files import replacing

_KEY = "comps.additions.model"
QUANTISED = "quantised_backbone"  # Among the weights: the bytes of an ONNX graph.


@dataclass(frozen=True)
class ModelCard:
    """`crop_px` is the side of the training crops, and `training` a record of the run."""

    architecture: str
    classes: list[str]
    resolution_m: float
    crop_px: int
    threshold: float = 0.5
    training: dict[str, Any] = field(default_factory=dict)


def save_model(path: Path, card: ModelCard, weights: dict[str, Any]) -> None:
    from safetensors.torch import save

    tensors = {name: part.cpu().contiguous() for name, part in weights.items()}
    with replacing(path) as draft:
        draft.write_bytes(save(tensors, {_KEY: json.dumps(asdict(card))}))


def read_card(path: Path) -> ModelCard:
    if not path.is_file():
        raise CompsError(f"{path}: no model is there. Make one with `comps additions train`.")
    try:
        with safe_open(path, "numpy") as file:
            return ModelCard(**json.loads((file.metadata() or {})[_KEY]))
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise CompsError(
            f"{path} is damaged, or is not a model. Make one with `comps additions train`."
        ) from None
