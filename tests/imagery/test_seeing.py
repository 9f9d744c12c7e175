"""Imagery in the tower, on a town whose greener parcels sell for more."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image
from towns import QUICK, TINY, errors

import comps
from comps.imagery import embedding
from comps.training.images.encoders import load_encoder
from comps.training.images.fine_tune import freeze


def draw(path, lushness):
    noise = np.random.default_rng(int(1e6 * abs(lushness))).normal(0, 12, (32, 32, 3))
    colour = np.array([110, 125 + 25 * lushness, 100])
    Image.fromarray((colour + noise).clip(0, 255).astype(np.uint8)).save(path)


@pytest.fixture(scope="module")
def green(encoder, tmp_path_factory):
    """The last 50 parcels have no chip."""
    folder, (sales, parcels) = tmp_path_factory.mktemp("green"), comps.generate_town(800, 1000)
    lushness = dict(
        zip(parcels["parcel_id"], np.random.default_rng(1).normal(size=1000), strict=True)
    )
    (chips := folder / "chips").mkdir()
    for parcel in parcels["parcel_id"][:950]:
        draw(chips / f"{parcel}.png", lushness[parcel])
    premium = (0.12 * pl.col("parcel_id").replace_strict(lushness)).exp()
    sales = sales.with_columns(pl.col("price") * premium)
    settings = replace(QUICK, encoder=encoder, image_px="32")
    inputs = {"sales": sales.head(650), "parcels": parcels, "settings": settings}
    comps.build_index(**inputs, images=chips, index=folder / "index")
    return SimpleNamespace(
        folder=folder,
        chips=chips,
        inputs=inputs,
        unseen=sales.tail(150),
        index=comps.Index(folder / "index"),
    )


@pytest.fixture(scope="module")
def blind(green):
    comps.build_index(**green.inputs, index=green.folder / "blind")
    return comps.Index(green.folder / "blind")


def test_imagery_lowers_the_error_and_is_a_line_of_its_own(green, blind):
    assert errors(green.index, green.unseen).mean() < 0.85 * errors(blind, green.unseen).mean()
    answer = green.index.query(parcel="P000001")
    assert answer.subject["has_image"]
    for comp in answer.comps:
        lines = comp["adjustments"]
        assert "imagery" in lines
        assert comp["price"] + sum(lines.values()) == pytest.approx(comp["adjusted_price"], abs=1)


def test_changing_a_chip_changes_the_candidates_and_embeds_only_that_one(green, tmp_path, capsys):
    index = shutil.copytree(green.folder / "index", tmp_path / "index")
    chips = shutil.copytree(green.chips, tmp_path / "chips")
    unsold = green.inputs["parcels"].join(green.inputs["sales"], "parcel_id", "anti")["parcel_id"][
        0
    ]
    answers = []
    for lushness in (-2.5, 2.5):
        draw(chips / f"{unsold}.png", lushness)
        comps.build_index(**green.inputs, images=chips, index=index)
        assert "950 of 1,000 parcels have an image (1 new)" in capsys.readouterr().err
        # With as many comparables as candidates, the pair head has no choice to make.
        answers.append(comps.Index(index).query(parcel=unsold, comparables=QUICK.candidates))
    barren, lush = ({comp["sale_id"] for comp in answer.comps} for answer in answers)
    assert len(barren - lush) >= 5
    assert answers[0].model == answers[1].model and answers[1].value > 1.2 * answers[0].value


def test_a_parcel_with_no_image_is_valued_and_that_is_no_signal(green, blind):
    subjects = green.inputs["parcels"].tail(50)
    seen, unseen = (index.value(subjects, store=False) for index in (green.index, blind))
    assert not seen["has_image"].any() and seen["flags"].str.contains("no_image").all()
    levels = [index.sql("FROM market_index")["level"] for index in (green.index, blind)]
    assert (levels[0] - levels[1]).abs().max() < 0.001
    assert abs((seen["value"] / unseen["value"]).log().mean()) < 0.015


def test_a_corrupt_image_is_counted_and_skipped(green, tmp_path, capsys):
    index = shutil.copytree(green.folder / "index", tmp_path / "index")
    chips = shutil.copytree(green.chips, tmp_path / "chips")
    (chips / "P000001.png").write_bytes((chips / "P000001.png").read_bytes()[:200])
    comps.build_index(**green.inputs, images=chips, index=index)
    assert "parcels: 1 corrupt images were skipped" in capsys.readouterr().err
    assert "no_image" in comps.Index(index).query(parcel="P000001").flags


def test_a_moved_index_answers_and_embeds_nothing_again(green, tmp_path, capsys):
    moved = shutil.copytree(green.folder / "index", tmp_path / "moved")
    draw(picture := tmp_path / "new.png", 1)
    here, there = (
        index.query(parcel="P000003", image=picture) for index in (green.index, comps.Index(moved))
    )
    assert here == there
    assert comps.build_index(**green.inputs, images=green.chips, index=moved)["trained"] is None
    assert "parcels have an image (0 new)" in capsys.readouterr().err


def test_a_known_parcel_runs_no_encoder(green, monkeypatch):
    monkeypatch.delattr(embedding, "Embedder")
    assert green.index.query(parcel="P000003").subject["has_image"]


def test_a_new_subject_gets_its_chip_from_the_source(green, capsys):
    for name, lushness in {"barren": -2, "lush": 2}.items():
        draw(green.chips / f"{name}.png", lushness)
    home = green.inputs["parcels"].head(1).with_columns(pl.col("lat") + 0.0005).drop("parcel_id")
    subjects = pl.DataFrame({"parcel_id": ["barren", "lush", "none"]}).join(home, how="cross")
    # A fresh copy, since a build lists its folder of chips once.
    embedding.open_source.cache_clear()
    barren, lush, none = green.index.value(subjects, store=False)["value"]
    assert barren < none < lush
    assert "2 of them had an image" in capsys.readouterr().err


def test_a_given_image_is_embedded_without_torch(green, tmp_path):
    draw(tmp_path / "new.png", 2.2)
    script = "from comps.cli import main; main(standalone_mode=False); import sys\n"
    script += "sys.exit('torch' in sys.modules)"
    words = ["query", "--parcel=P001000", "--format=json", f"--image={tmp_path / 'new.png'}"]
    command = [sys.executable, "-c", script, *words, "--index", green.folder / "index"]
    answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert answer["value"] > 1.1 * green.index.query(parcel="P001000").value


def test_evaluation_shows_both_and_says_that_the_imagery_is_late(green, tmp_path):
    evaluation = comps.evaluate(
        green.inputs["sales"],
        images=f"2030-01-01={green.chips}",
        map_images=green.chips,
        index=tmp_path,
        settings=replace(green.inputs["settings"], epochs=4, ground_m="25-50"),
        plan=comps.Plan(lightgbm_trials=1, baseline="logistic"),
    )
    mape = dict(evaluation.scores.filter(grouping="all")["method", "mape"].rows())
    assert mape["comps"] < mape["comps without imagery"]
    assert "imagery postdates" in " ".join(evaluation.notes)


def test_fine_tuning_makes_new_encoders_for_two_deep_models(green, encoder, tmp_path, capsys):
    tuning = {"fine_tune": True, "frozen_blocks": 2, "fine_tune_steps": 20, "fine_tune_batch": 8}
    settings = replace(TINY, encoder=encoder, image_px="32-48", method="source", **tuning)
    comps.build_index(
        green.inputs["sales"].head(250), images=green.chips, index=tmp_path, settings=settings
    )
    assert "deep at 32 px" in (said := capsys.readouterr().err) and "deep at 48 px" in said
    frozen, tuned = (
        {p.name for p in root.glob("encoders/*.onnx")}
        for root in (green.folder / "index", tmp_path)
    )
    assert len(tuned) == 2 and not tuned & frozen
    assert (
        comps.Index(tmp_path)
        .query(parcel=green.inputs["sales"]["parcel_id"][0], method="adjusted")
        .value
    )


def test_freezing_holds_the_stem_and_the_first_blocks(encoder):
    network = load_encoder(encoder)
    freeze(network, 2)
    learning = [all(p.requires_grad for p in block.parameters()) for block in network.blocks()]
    assert learning[:3] == [False, False, True] and all(learning[2:])
    assert not network.body.conv_stem.weight.requires_grad


def test_weights_that_could_run_code_are_refused(tmp_path):
    torch.save({}, tmp_path / "pytorch_model.bin")
    with pytest.raises(comps.CompsError, match="safetensors"):
        load_encoder(str(tmp_path))
