"""Prepares the encoders for a market, and learns how to reduce what they say of it."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from sklearn.utils.extmath import randomized_svd

from comps.errors import CompsError, unwritten
from comps.features.holdout import latest_or_by_location
from comps.features.properties import Sales, take
from comps.files import replacing
from comps.imagery.chips import Place
from comps.imagery.embedding import Embedder, Encode, View, encode_on_cpu
from comps.imagery.looks import COLOURS, ENCODERS, Looks, side_by_side
from comps.inputs.schema import Schema
from comps.networks.devices import device
from comps.progress import log
from comps.settings import Settings
from comps.training.images.encoders import ImageEncoder, export_encoder, load_encoder
from comps.training.images.fine_tune import fine_tune

FEWEST_IMAGES = 30
_COMPONENTS = 192
_SAMPLE = 8000
_TUNING_SHARE = 0.4
_MOST_DIFFERENCE = 0.05  # Between an encoder and its export, as a share of the output.
_EMBEDDING_WEIGHT = 0.25  # Of the detail's variance. It has more numbers, but says less.


def learn_looks(
    sales: Sales,
    places: Sequence[Place],
    schema: Schema,
    embedder_with: Callable[[Sequence[str]], Embedder],
    settings: Settings,
    root: Path,
) -> Looks:
    """`embedder_with` gives an embedder that uses the named encoders."""
    log.info(f"  Preparing the image encoder {settings.encoder}")
    tuning = np.zeros(len(places), bool)
    if settings.fine_tune:
        tuning = ~latest_or_by_location(sales.properties, 1 - _TUNING_SHARE, settings.seed)
    reader, names = embedder_with([]), []
    (root / ENCODERS).mkdir(parents=True, exist_ok=True)
    for px in settings.image_sizes:
        encoder = load_encoder(settings.encoder)
        if settings.fine_tune:
            view = next(view for view in reader.views if view.px == px)
            rows = np.flatnonzero(tuning)
            some = [places[row] for row in rows.tolist()]
            fine_tune(encoder, take(sales, rows), some, reader, view, schema, settings)
        name, graph = export_encoder(encoder, px)
        if settings.fine_tune:
            _save_weights(encoder, root / ENCODERS / f"{name}.safetensors")
        with replacing(root / ENCODERS / f"{name}.onnx") as draft:
            draft.write_bytes(graph)
        names.append(name)
    embedder = embedder_with(names)
    rows = np.random.default_rng(settings.seed).permutation(np.flatnonzero(~tuning))
    detail, width = encoder.widths(px)
    raw = _sample(embedder, [places[row] for row in rows.tolist()], COLOURS + width)
    centre, basis = _reduction(raw, len(names), detail, settings.seed)
    until = int(sales.properties.day[tuning].max(initial=0))
    return Looks(
        names, bool(reader.imagery.maps), centre, basis, np.unique(sales.parcel_key[tuning]), until
    )


def _save_weights(encoder: ImageEncoder, path: Path) -> None:
    try:
        save_model(encoder, str(path))
    except SafetensorError as error:
        raise unwritten(path, error) from None


def gpu_encoder(view: View, settings: Settings) -> Encode | None:
    """The same encoder through torch, if there is a GPU for it."""
    return torch_encoder(view, settings) if device().type == "cuda" else None


def torch_encoder(view: View, settings: Settings) -> Encode | None:
    """None if its weights are gone or have changed since the export: embeddings must not mix."""
    chips = np.random.default_rng(0).integers(0, 256, (1, view.px, view.px, 3), np.uint8)
    exported = encode_on_cpu(view.encoder, chips)[0]
    try:
        encoder = load_encoder(settings.encoder)
        if settings.fine_tune:
            load_model(encoder, view.encoder.with_suffix(".safetensors"))
        difference = np.linalg.norm(encoder.to(device()).encode(chips)[0] - exported)
        if not difference <= _MOST_DIFFERENCE * np.linalg.norm(exported):
            raise CompsError(f"{settings.encoder} has changed since the model was trained.")
    except (CompsError, OSError, RuntimeError, SafetensorError, ValueError) as error:
        log.warning(f"  Embedding on the CPU. {error}")
        return None
    return encoder.encode


def _sample(embedder: Embedder, places: list[Place], width: int) -> np.ndarray:
    found: list[np.ndarray] = []
    for seen in embedder.blocks(places):
        raw = side_by_side(seen, width)
        found.append(raw[np.isfinite(raw[:, 0, 0])])
        if sum(map(len, found)) >= _SAMPLE:
            break
    if (count := sum(map(len, found))) < FEWEST_IMAGES:
        raise CompsError(
            f"Sales with a usable image: {count}, where {FEWEST_IMAGES} are needed. Check that "
            "the imagery covers the sales, or that the chips are named by parcel id."
        )
    return np.concatenate(found)


def _reduction(
    raw: np.ndarray, sizes: int, detail: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of `raw` [sales, views, width], and what turns the flattened rest into features."""
    count, views, width = raw.shape
    with warnings.catch_warnings(action="ignore"):  # A map layer may have no image at all.
        centre = np.nan_to_num(np.nanmean(raw, axis=0))
    raw = np.nan_to_num(raw - centre)
    spread = raw.std(axis=0)
    scale = 1 / (spread + 0.01 * spread.mean() + 1e-9)
    scale[:, COLOURS + detail :] *= np.sqrt(_EMBEDDING_WEIGHT * detail / (width - COLOURS - detail))
    components = min(_COMPONENTS, count // 8, width)
    basis = np.zeros((views, width, COLOURS + sizes * components), np.float32)
    basis[0, :COLOURS, :COLOURS] = np.diag(scale[0, :COLOURS])
    for size, own in enumerate(np.split(np.arange(views), sizes)):
        scaled = (raw[:, own] * scale[own]).reshape(count, -1)
        _, strength, axes = randomized_svd(scaled, components, n_iter=3, random_state=seed)
        axes *= np.sqrt(count / (np.mean(strength[:16] ** 2) + 1e-9))
        columns = slice(COLOURS + size * components, COLOURS + (size + 1) * components)
        basis[own, :, columns] = axes.T.reshape(len(own), width, -1) * scale[own][:, :, None]
    return centre, basis.reshape(views * width, -1)
