"""From imagery and labels to a model file, with its threshold chosen on held-out ground."""

import time
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely
import torch

from comps.additions.descent import Budget, Descent
from comps.additions.ground import area_m2
from comps.additions.labels import Labels
from comps.additions.model import QUANTISED, ModelCard, save_model
from comps.additions.network import LEAST_SCORE, Network
from comps.additions.quantising import quantised_backbone
from comps.additions.recipe import Recipe
from comps.additions.sampling import Sampler
from comps.additions.scan import Scan
from comps.additions.scoring import ALL, Outcomes, best_threshold, compare, figures
from comps.additions.split import Block, split_blocks
from comps.additions.tiles import read_tiles
from comps.errors import CompsError
from comps.networks.devices import device
from comps.progress import log
from comps.rasters.mosaic import Mosaic, pixel_size_m

_SMALL_OBJECT_PX = 13
_COARSEST_CHOSEN_M = 0.25
_CALIBRATION_CROPS = 48
_DESCENT_SHARE = 0.97  # The rest of the time is for choosing the threshold.


def train(
    mosaic: Mosaic, labels: Labels, area: shapely.Geometry | None, recipe: Recipe, out: Path
) -> ModelCard:
    started = time.monotonic()
    if not labels.sure.any():
        raise CompsError("There are no labels of high or medium confidence to learn from.")
    card = _card(mosaic, labels[labels.sure], recipe)
    parts = split_blocks(mosaic, labels, area, card.resolution_m, recipe.seed)
    own = {name: np.concatenate([b.labels for b in blocks]) for name, blocks in parts.items()}
    counts = {name: int(labels.sure[rows].sum()) for name, rows in own.items()}
    taught = labels[own["train"]]
    card = replace(card, classes=sorted(set(taught.classes[taught.sure])))
    if untaught := set(labels.classes[labels.sure]) - set(card.classes):
        log.warning(f"No training block has a label of: {', '.join(sorted(untaught))}. Add more.")
    log.info(
        f"Training on {device().type} at {card.resolution_m * 100:g} cm a pixel. Labels: "
        + ", ".join(f"{count:,} {name}" for name, count in counts.items())
    )

    checkpoint = out.with_name(f"{out.name}.checkpoint")
    with TemporaryDirectory(prefix=".comps-", dir=out.parent) as scratch, torch.random.fork_rng():
        torch.manual_seed(recipe.seed)
        start = recipe.weights if isinstance(recipe.weights, bool) else Path(recipe.weights)
        network = Network(card.architecture, len(card.classes), start)
        tiles = read_tiles(mosaic, parts["train"], labels, card.classes, scratch)
        sampler = Sampler(tiles, card.crop_px, np.random.default_rng(recipe.seed))
        if not len(sampler.objects):
            raise CompsError("The labels lie where the imagery has no data. Check the files.")
        fingerprint = _fingerprint(mosaic, labels, area, recipe)
        budget = _budget(recipe, time.monotonic() - started)
        descent = Descent(network, sampler, budget, checkpoint, fingerprint)
        weights = (trained := descent.run(recipe.batch, recipe.rate)).state_dict()
        graph = quantised_backbone(trained, sampler.batch(_CALIBRATION_CROPS)[0].byte().numpy())
        weights[QUANTISED] = torch.frombuffer(bytearray(graph), dtype=torch.uint8)
        save_model(draft := Path(scratch, "model"), card, weights)
        held_out = _held_out(mosaic, labels, parts, draft)

    threshold = best_threshold(held_out["validation"])
    scores = {name: figures(*found.counts(ALL, threshold)) for name, found in held_out.items()}
    if not scores["validation"]["hits"]:
        log.warning("The model finds none of the validation labels. Train longer, or label more.")
    record: dict[str, object] = {
        "steps": budget.step,
        "minutes": round(budget.spent_s / 60, 1),
        "seed": recipe.seed,
    }
    record |= {"labels": counts, "repaired": labels.repaired, **scores}
    card = replace(card, threshold=threshold, training=record)
    save_model(out, card, weights)
    checkpoint.unlink()
    return card


def _budget(recipe: Recipe, reading_s: float) -> Budget:
    """However slow the reading was, half the time goes to learning."""
    limit = recipe.seconds
    return Budget(limit and max(_DESCENT_SHARE * limit - reading_s, limit / 2), recipe.steps)


def _card(mosaic: Mosaic, labels: Labels, recipe: Recipe) -> ModelCard:
    """The coarsest pixels that still show small objects, and crops that hold large ones.

    Halving the pixel size makes the same ground four times as slow to learn and to search.
    """
    small_m, large_m = np.quantile(np.sqrt(area_m2(labels.shapes)), [0.05, 0.9])
    native_m = np.median([pixel_size_m(sheet) for sheet in mosaic.sheets])
    chosen_m = max(native_m, min(small_m / _SMALL_OBJECT_PX, _COARSEST_CHOSEN_M))
    resolution_m = recipe.resolution_m or round(float(chosen_m), 3)
    crop_px = int(np.clip(32 * np.ceil(2.2 * large_m / resolution_m / 32), 96, 256))
    return ModelCard(recipe.architecture, [], resolution_m, crop_px)


def _fingerprint(
    mosaic: Mosaic, labels: Labels, area: shapely.Geometry | None, recipe: Recipe
) -> str:
    """Of all but the length of the run, which a resumed run may change."""
    drawn = shapely.to_wkb([*labels.shapes, area]), labels.classes, labels.sure
    facts = mosaic.sheets, [list(part) for part in drawn], replace(recipe, max_minutes=1, steps=1)
    return sha256(repr(facts).encode()).hexdigest()


def _held_out(
    mosaic: Mosaic, labels: Labels, parts: dict[str, list[Block]], model: Path
) -> dict[str, Outcomes]:
    """Outcomes on the validation and test blocks, by the very steps that detection takes."""
    grounds = {
        name: np.array([block.grid.to_degrees(block.ground) for block in parts[name]])
        for name in ("validation", "test")
    }
    near = np.concatenate(list(grounds.values()))
    # A barely trained network sees objects everywhere, and would take long to look again at all.
    most = 50 + 6 * sum(len(block.labels) for name in grounds for block in parts[name])
    scan = Scan(mosaic, model, model.with_name("work"), near, only_near=True, most_candidates=most)
    outcomes = compare(scan.run(LEAST_SCORE), labels)
    return {name: outcomes.inside(shapely.union_all(ground)) for name, ground in grounds.items()}
