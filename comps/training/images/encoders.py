"""Pretrained encoders from timm or open_clip, behind one module that takes chips as they are."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from comps.errors import CompsError
from comps.imagery.looks import encoder_name
from comps.networks.exporting import export

OPEN_CLIP = "open_clip:"
_POOL_WIDTHS = np.array([0.06, 0.13, 0.4])  # Of the chip: a roof, a lot, and the neighbours.
_encoding = threading.Lock()  # A batch from each reading thread at once would not fit a small GPU.


def _about_the_centre(layer: Tensor) -> Tensor:
    side = int(layer.shape[-1])
    offset = (np.arange(side) + 0.5) / side - 0.5
    weight = np.exp(-np.add.outer(offset**2, offset**2).reshape(-1, 1) / (2 * _POOL_WIDTHS**2))
    weight = (weight / weight.sum(axis=0)).round(8)
    return (
        layer.flatten(2) @ torch.tensor(weight, dtype=layer.dtype, device=layer.device)
    ).flatten(1)


class ImageEncoder(nn.Module):
    """Takes chips [count, px, px, 3] from 0 to 255. `fixed_px` is the only size a ViT accepts."""

    def __init__(
        self, body: nn.Module, mean: Sequence[float], spread: Sequence[float], fixed_px: int | None
    ) -> None:
        super().__init__()
        self.body, self.fixed_px = body, fixed_px
        self.mean = nn.Buffer(255 * torch.tensor(mean)[:, None, None])
        self.scale = nn.Buffer(1 / (255 * torch.tensor(spread)[:, None, None]))

    def forward(self, chips: Tensor) -> tuple[Tensor, Tensor]:
        """The middle layers' detail, and the model's own embedding.

        That embedding averages the whole chip, in which the parcel is a small part. So the detail
        is pooled about the centre too, and carries most of what an image says of a price.
        """
        pixels = (chips.permute(0, 3, 1, 2).float() - self.mean) * self.scale
        if self.fixed_px and self.fixed_px != pixels.shape[-1]:
            pixels = interpolate(pixels, self.fixed_px, mode="bicubic")
        body: Any = self.body
        if not hasattr(body, "forward_intermediates"):
            return pixels.mean(dim=(2, 3)), body(pixels)
        if hasattr(body, "forward_head"):
            last, maps = body.forward_intermediates(pixels)
            embedding = body.forward_head(last)
        else:
            both = body.forward_intermediates(pixels)
            maps, embedding = both["image_intermediates"], both["image_features"]
        maps = [maps[len(maps) // 2]] if maps[0].shape == maps[-1].shape else maps[-4:-1]
        return torch.cat([_about_the_centre(layer) for layer in maps], dim=1), embedding

    def blocks(self) -> list[nn.Module]:
        """The repeated units in order: MBConv blocks, residual blocks or transformer layers."""
        endings = ("Block", "Residual", "SeparableConv", "Bottleneck")
        return [m for m in self.body.modules() if type(m).__name__.endswith(endings)]

    def widths(self, px: int) -> tuple[int, int]:
        """Of the detail, and of the whole output."""
        with torch.no_grad():
            detail, embedding = self(torch.zeros(2, px, px, 3, device=self.mean.device))
        return detail.shape[1], detail.shape[1] + embedding.shape[1]

    def encode(self, chips: np.ndarray) -> np.ndarray:
        with _encoding, torch.inference_mode():
            parts = self(torch.from_numpy(chips).to(self.mean.device))
            return torch.cat(parts, dim=1).float().cpu().numpy()


def load_encoder(name: str) -> ImageEncoder:
    """`name` is a timm model, `open_clip:MODEL[:WEIGHTS]`, or a folder that either has saved."""
    try:
        if (folder := Path(name)).is_dir():
            if not any(folder.glob("*.safetensors")):
                raise CompsError(f"{folder} has no .safetensors weights. Other kinds can run code.")
            is_clip = (folder / "open_clip_config.json").exists()
            return (_open_clip if is_clip else _timm)(f"local-dir:{folder}")
        return (
            _open_clip(name.removeprefix(OPEN_CLIP)) if name.startswith(OPEN_CLIP) else _timm(name)
        )
    except CompsError:
        raise
    except Exception as error:  # The hubs' clients raise many kinds.
        raise CompsError(
            f"The encoder {name} could not be loaded: {str(error).splitlines()[0]} Check the name "
            "and the connection, or give a folder of weights as --encoder."
        ) from None


def _timm(name: str) -> ImageEncoder:
    import timm

    body: Any = timm.create_model(name, pretrained=True, num_classes=0)
    config = body.pretrained_cfg
    fixed_px = config["input_size"][-1] if config.get("fixed_input_size") else None
    return ImageEncoder(body, config["mean"], config["std"], fixed_px).eval()


def _open_clip(name: str) -> ImageEncoder:
    import open_clip

    model, _, weights = (
        (name, "", "") if name.startswith(("hf-hub:", "local-dir:")) else name.partition(":")
    )
    body = open_clip.create_model(model, weights or None, require_pretrained=True).visual
    config = body.preprocess_cfg
    return ImageEncoder(body, config["mean"], config["std"], int(np.max(config["size"]))).eval()


def export_encoder(encoder: ImageEncoder, px: int) -> tuple[str, bytes]:
    """The encoder as ONNX for one chip of this size, and a name that follows from its content."""
    torch.backends.mha.set_fastpath_enabled(False)  # The fused attention has no ONNX form.
    chip = torch.zeros(1, px, px, 3, dtype=torch.uint8)
    graph = export(encoder.cpu().eval(), {"chips": chip}, ["detail", "embedding"], free_axes=())
    return encoder_name(graph), graph
