from itertools import count, product
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
import torch
from additions.scenes import COLOURS, box, degrees, write_labels, write_sheet
from safetensors.torch import load_file, save_file
from torchvision.models import resnet18

from comps import CompsError
from comps.additions import descent
from comps.additions.augment import crop, relit
from comps.additions.ground import iou
from comps.additions.labels import read_labels
from comps.additions.model import QUANTISED, read_card, save_model
from comps.additions.network import Network
from comps.additions.quantising import quantised_backbone
from comps.additions.sampling import Sampler
from comps.additions.split import split_blocks
from comps.additions.tiles import read_tiles
from comps.api import additions
from comps.api.additions import Recipe
from comps.networks.sessions import open_session
from comps.rasters.mosaic import Mosaic


def scattered(side_m, seed):
    random = np.random.default_rng(seed)
    return [
        (str(random.choice(["pool", "shed"])), box(*at + random.uniform(0, 12, 2), *size))
        for at in product(range(2, side_m - 20, 24), repeat=2)
        for size in [random.uniform(4, 8, 2)]
    ]


def labelled_sheet(folder, objects, side_m, **columns):
    sheet = write_sheet(folder / "sheet.tif", objects, size=(side_m, side_m))
    return sheet, write_labels(folder / "labels.gpkg", objects, **columns)


@pytest.fixture(scope="module")
def ground(tmp_path_factory):
    return labelled_sheet(tmp_path_factory.mktemp("ground"), scattered(192, 0), 192)


@pytest.fixture(scope="module")
def model(ground):
    out = ground[0].with_name("model.safetensors")
    additions.train(*ground, out, recipe=Recipe(weights=False, steps=130, batch=6))
    return out


@pytest.fixture(scope="module")
def tiles(ground):
    mosaic, labels = Mosaic(ground[:1]), read_labels(ground[1:])
    blocks = split_blocks(mosaic, labels, None, 0.25, 0)["train"]
    return read_tiles(mosaic, blocks, labels, ["pool", "shed"], str(ground[0].parent))


def test_a_model_finds_both_classes_on_new_ground_at_another_resolution(model, tmp_path):
    card, objects = read_card(model), scattered(120, 1)
    assert (card.classes, card.resolution_m) == (["pool", "shed"], 0.25)
    assert card.training["validation"]["f1"] > 0.8
    sheet = write_sheet(tmp_path / "fine.tif", objects, size=(120, 120), pixel_m=0.1)
    additions.detect(sheet, model, tmp_path / "a.gpkg")
    scores = additions.evaluate(tmp_path / "a.gpkg", write_labels(tmp_path / "l.gpkg", objects))
    assert scores.height == 3 and scores["f1"].min() > 0.8


def test_the_quantised_backbone_finds_what_the_full_one_does(model, tmp_path):
    weights = load_file(model)
    del weights[QUANTISED]
    save_model(full := tmp_path / "full.safetensors", read_card(model), weights)
    sheet = write_sheet(tmp_path / "s.tif", scattered(96, 3), size=(94, 94))
    quick, exact = (additions.detect(sheet, m, tmp_path / "a.gpkg").shapes for m in (model, full))
    assert len(exact) > 10 and abs(len(quick) - len(exact)) <= 1
    assert 0.9 < iou(shapely.union_all(quick), shapely.union_all(exact)) < 1


def test_a_cluster_finds_the_same(model, tmp_path):
    distributed = pytest.importorskip("distributed")
    sheet = write_sheet(tmp_path / "s.tif", scattered(48, 2), size=(46, 46))
    alone = additions.detect(sheet, model, tmp_path / "a.gpkg")
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        shared = additions.detect(sheet, model, tmp_path / "b.gpkg", scheduler=address)
        assert cluster.scheduler.n_tasks > 0
    assert len(alone) and shared.table.equals(alone.table)


def test_the_split_is_80_10_10_and_shares_no_object(tmp_path):
    sheet, path = labelled_sheet(tmp_path, objects := scattered(480, 0), 480)
    parts = split_blocks(Mosaic([sheet]), read_labels([path]), None, 0.2, 0)
    rows = [np.concatenate([block.labels for block in blocks]) for blocks in parts.values()]
    assert sorted(np.concatenate(rows)) == list(range(len(objects)))
    assert [len(part) / len(objects) for part in rows] == pytest.approx([0.8, 0.1, 0.1], abs=0.03)


def test_training_sees_no_pixel_of_an_unsure_held_out_or_outside_object(tmp_path):
    objects = [("pool", box(x, y, 8)) for x, y in product(range(-4, 280, 16), repeat=2)]
    objects += (unsure := [("shed", box(x + 5, 5, 5)) for x in range(0, 280, 16)])
    confidence = ["high"] * (len(objects) - len(unsure)) + ["low"] * len(unsure)
    sheet, path = labelled_sheet(tmp_path, objects, 288, confidence=confidence)
    mosaic, labels = Mosaic([sheet]), read_labels([path])
    blocks = split_blocks(mosaic, labels, degrees([box(0, 0, 250, 288)])[0], 0.25, 0)["train"]
    for tile in read_tiles(mosaic, blocks, labels, ["pool"], str(tmp_path)):
        assert not (tile.pixels[..., 0] > 150).any()
        y, x = np.nonzero(tile.pixels[..., 2] > 150)
        taught = shapely.union_all(tile.shapes).buffer(1)
        assert len(x) and shapely.contains_xy(taught, x + 0.5, y + 0.5).all()


def test_outlines_follow_the_picture_through_every_augmentation(tiles, monkeypatch):
    monkeypatch.setattr("comps.additions.augment.relit", lambda picture, *_: picture)
    random, tile = np.random.default_rng(0), tiles[0]
    for shape in tile.shapes[tile.own]:
        picture, targets = crop(tile, *shape.centroid.coords[0], 96, random)
        assert len(targets["masks"])
        for mask, kind in zip(targets["masks"].numpy(), targets["labels"], strict=True):
            colour = COLOURS[["pool", "shed"][kind - 1]]
            assert np.abs(np.median(picture[mask > 0], axis=0) - colour).max() < 30


def test_bright_roofs_are_sometimes_washed_out():
    picture, random = np.full((8, 8, 3), 60, np.uint8), np.random.default_rng(0)
    picture[:4] = 170
    shown = np.array([relit(picture, np.zeros((8, 8)), random) for _ in range(400)])
    assert 0.01 < (shown[:, 0, 0].min(axis=1) > 235).mean() < 0.3
    assert shown[:, 7].max() < 120


def test_mining_keeps_false_alarms_and_not_hits(tiles):
    tile = tiles[0]
    unlabelled = tile._replace(shapes=tile.shapes[:0], classes=tile.classes[:0], own=tile.own[:0])

    def finds_pools(pictures):
        y, x = np.nonzero(pictures[0, ::8, ::8, 2].numpy() > 200)
        boxes = torch.tensor(np.column_stack([x, y, x, y]) * 8.0)
        return [{"boxes": boxes, "scores": torch.ones(len(x))}], {}

    sampler = Sampler([tile, unlabelled] * 3, 96, np.random.default_rng(0))
    sampler.mine(finds_pools, lambda: True)
    assert set(sampler.alarms[:, 0]) == {1, 3, 5}
    assert shapely.dwithin(
        shapely.union_all(tile.shapes), shapely.points(sampler.alarms[:, 1:3]), 2
    ).all()


def test_a_killed_run_resumes_and_the_clock_sets_the_rate(ground, cli, tmp_path, monkeypatch):
    ticks, rates, step = count(), [], descent.Descent._step
    clock = SimpleNamespace(now=0)

    def slow_step(self, batch, rate):
        if next(ticks) == 12:
            raise KeyboardInterrupt
        clock.now += 10
        rates.append(rate)
        return step(self, batch, rate)

    monkeypatch.setattr(descent, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(descent.Descent, "_step", slow_step)
    monkeypatch.setattr(descent, "_MINING_AT", ())
    save_file(resnet18().state_dict(), weights := tmp_path / "start.safetensors")
    words = "additions", "train", ground[0], "--labels", ground[1], "--out", tmp_path / "m"
    words += "--weights", weights, "--batch", 2, "--max-minutes", 3
    cli(*words, code=1)
    assert [path.name for path in tmp_path.glob("m*")] == ["m.checkpoint"]
    assert "Resuming from step 7" in cli(*words).stderr
    assert [path.name for path in tmp_path.glob("m*")] == ["m"]
    assert read_card(tmp_path / "m").training["steps"] == 18
    assert rates[-1] < max(rates) / 10


def test_the_full_model_learns_and_predicts(tiles):
    network = Network("resnet50", 2)
    network.rpn._post_nms_top_n = {"training": 4, "testing": 4}
    pictures, targets = Sampler(tiles, 64, np.random.default_rng(0)).batch(2)
    losses = network(pictures, targets)[1]
    assert len(losses) == 5 and all(loss.isfinite() for loss in losses.values())
    graph = quantised_backbone(network, pictures.byte().numpy())
    levels = open_session(graph).run(None, {"pictures": np.zeros((1, 128, 192, 3), np.uint8)})
    assert [level.shape[3] for level in levels] == [48, 24, 12, 6, 3]
    network.eval().freeze()
    with torch.inference_mode():
        assert network(pictures)[0][0]["masks"].shape[1:] == (1, 28, 28)


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([("pool", box(900, 0, 5))], "No label lies on the imagery"),
        ([("pool", box(9, 9, 5))], "too few to split"),
    ],
)
def test_labels_that_cannot_be_split_are_refused(ground, tmp_path, objects, message):
    with pytest.raises(CompsError, match=message):
        additions.train(ground[0], write_labels(tmp_path / "l.gpkg", objects), tmp_path / "m")


def test_a_model_is_not_written_over_an_input_nor_started_from_a_pickle(ground, tmp_path):
    with pytest.raises(CompsError, match="one of the inputs"):
        additions.train(*ground, ground[0])
    torch.save({}, tmp_path / "start.pt")
    with pytest.raises(CompsError, match="starting weights could not be loaded"):
        additions.train(*ground, tmp_path / "m", recipe=Recipe(weights=tmp_path / "start.pt"))
