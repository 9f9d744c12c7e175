"""Trains the Siamese pair end to end: one encoder for both images, and an MLP over the two."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

import numpy as np
import torch
from sklearn.neighbors import KDTree
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss
from torchvision.transforms import v2

from comps.errors import CompsError
from comps.features.properties import Sales
from comps.features.scaling import PLACE_COLUMNS, fit_scaling
from comps.imagery.chips import Place
from comps.imagery.embedding import Embedder, View
from comps.inputs.schema import Schema
from comps.model.tower import log_area
from comps.networks.devices import device, has_bfloat16
from comps.progress import log
from comps.settings import Settings
from comps.training import trees
from comps.training.descent import descend
from comps.training.images.encoders import ImageEncoder
from comps.training.source.deep import mlp

_CACHED_BYTES = 1_000_000_000
_ENCODER_RATE = {"adamw": 0.04, "sgd": 0.3}  # Of the head's: the encoder is trained already.
_JITTER = v2.ColorJitter(0.2, 0.2, 0.2, 0.02)


def augment(chip: np.ndarray) -> Tensor:
    """Turned, mirrored, recoloured and noisy."""
    pixels = torch.from_numpy(chip).permute(2, 0, 1).rot90(int(torch.randint(4, ())), (1, 2))
    pixels = _JITTER(pixels.flip(2) if torch.rand(()) < 0.5 else pixels).permute(1, 2, 0)
    return pixels + 4 * torch.rand(()) * torch.randn(pixels.shape)


def freeze(encoder: ImageEncoder, blocks: int) -> None:
    """Everything up to the end of that many blocks, the stem included."""
    early = encoder.blocks()[:blocks]
    last = [*early[-1].parameters()][-1] if early else None
    for parameter in encoder.parameters() if early else ():
        parameter.requires_grad_(False)
        if parameter is last:
            break


class _Pair(nn.Module):
    def __init__(self, encoder: ImageEncoder, width: int, columns: int, settings: Settings) -> None:
        super().__init__()
        self.encoder, self.normalise = encoder, nn.BatchNorm1d(width, affine=False)
        self.side = nn.Sequential(nn.Dropout(settings.dropout), nn.Linear(width, 16))
        self.pair = mlp([16 + columns, *settings.widths, 1], settings.dropout)

    def train(self, mode: bool = True) -> "_Pair":
        """Batches are small and local, so the encoder keeps its pretrained statistics."""
        super().train(mode)
        self.encoder.eval()
        return self

    def forward(self, chips: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        """For every pair in the batch, the logit of being similar; for each chip, its worth."""
        with torch.autocast(
            chips.device.type, torch.bfloat16, enabled=has_bfloat16(chips.device.type)
        ):
            seen = torch.cat(self.encoder(chips), dim=1)
        latent = self.side(self.normalise(seen.float())) / 8
        both = torch.cat([latent, columns], dim=1)
        return self.pair((both[:, None] - both).abs())[:, :, 0], latent[:, 0]


def fine_tune(
    encoder: ImageEncoder,
    sales: Sales,
    places: Sequence[Place],
    reader: Embedder,
    view: View,
    schema: Schema,
    settings: Settings,
) -> None:
    """A batch is one sale's neighbours, so each image serves in many pairs within the radius."""
    own = sales.properties
    x = fit_scaling(own, schema).model_input(own)
    log_paid = np.log(sales.price) - log_area(own.attributes, schema.area_column)
    dated = np.column_stack([x, (own.day - own.day.mean()) / 365])
    expected = np.array(
        trees.boost(dated, log_paid, settings.seed, 40).predict(dated, num_threads=1)
    )
    columns = np.column_stack(
        [np.nan_to_num(dated[:, :-9]).clip(-4, 4), dated[:, -1], 4 * expected]
    )
    near, random = KDTree(x[:, :PLACE_COLUMNS]), np.random.default_rng(settings.seed)
    chip_of = lru_cache(_CACHED_BYTES // (3 * view.px**2))(
        lambda row: reader.chip(places[row], view)
    )

    def tensor(values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=device())

    def loss_of(anchor: Tensor) -> Tensor:
        reach = min(8 * settings.fine_tune_batch, len(x))
        around = random.permutation(near.query(x[anchor.numpy(), :PLACE_COLUMNS], reach)[1][0])
        seen = ((row, chip) for row in around.tolist() if (chip := chip_of(row)) is not None)
        if len(batch := dict(islice(seen, settings.fine_tune_batch))) < 2:
            return torch.zeros((), requires_grad=True)
        rows, chips = (
            np.array(list(batch)),
            torch.stack([*map(augment, batch.values())]).to(device()),
        )
        logits, worth = network(chips, tensor(columns[rows]))
        place, paid = tensor(x[rows, :PLACE_COLUMNS]), tensor(log_paid[rows])
        paired = (torch.cdist(place, place) <= settings.radius_m / 1000).float().triu(1)
        similar = ((paid[:, None] - paid).abs() <= np.log1p(settings.similarity_threshold)).float()
        alike = binary_cross_entropy_with_logits(logits, similar, paired, reduction="sum")
        # Similar-or-not says little on each pair, so the encoder also learns which is dearer.
        surprise = tensor(log_paid[rows] - expected[rows])
        dearer = smooth_l1_loss(worth - worth.mean(), surprise - surprise.mean(), beta=0.1)
        return alike / paired.sum().clamp(min=1) + 5 * dearer

    log.info(f"  Fine-tuning it on {len(x):,} sales, for {settings.fine_tune_steps} steps")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        freeze(encoder, settings.frozen_blocks)
        network = _Pair(encoder, encoder.widths(view.px)[1], columns.shape[1], settings)
        descend(
            network.to(device(), memory_format=torch.channels_last),  # type: ignore[call-overload]
            loss_of,
            count=len(x),
            batch=1,
            steps=settings.fine_tune_steps,
            generator=torch.Generator().manual_seed(settings.seed),
            rate=settings.learning_rate,
            optimiser=settings.optimiser,
            schedule=settings.schedule,
            gentle=(encoder, _ENCODER_RATE[settings.optimiser]),
        )
    encoder.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    if not all(parameter.isfinite().all() for parameter in encoder.parameters()):
        raise CompsError("Fine-tuning diverged. Lower --learning-rate.")
