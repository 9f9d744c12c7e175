"""What the cache keeps, and which encoder may fill it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import comps
from comps.imagery.chips import Place
from comps.imagery.looks import ENCODERS, embedder_for
from comps.imagery.surveys import find_imagery
from comps.training.images import looks
from comps.training.images.encoders import export_encoder, load_encoder

CHIP = np.random.default_rng(1).integers(0, 256, (32, 32, 3), np.uint8)


@pytest.fixture(scope="module")
def exported(encoder):
    return export_encoder(load_encoder(encoder), 32)


@pytest.fixture
def embedder(exported, tmp_path):
    name, graph = exported
    for folder in ("chips", ENCODERS):
        (tmp_path / folder).mkdir()
    (tmp_path / ENCODERS / f"{name}.onnx").write_bytes(graph)
    Image.fromarray(CHIP).save(tmp_path / "chips" / "P1.png")
    imagery = find_imagery(tmp_path / "chips", (), None)
    return embedder_for(imagery, comps.Settings(image_px="32"), [name], tmp_path, "")


def embed(embedder):
    return next(embedder.blocks([Place(41.2, -96.6, "P1", 0)])).vectors[0][0]


def test_a_file_that_was_unreadable_for_a_while_is_tried_again(embedder, monkeypatch):
    def unreadable(*_, **__):
        raise PermissionError

    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(Image, "open", unreadable)
        assert len(embed(embedder)) == 0
    assert len(embed(embedder)) > 0


def test_a_damaged_cache_is_started_again(embedder):
    embed(embedder)
    (embedder.cache / "embeddings.sqlite").write_bytes(b"damage" * 100)
    for _ in range(3):
        embed(embedder)
    assert embedder.counts["encoded"] == 2


def test_torch_stands_in_for_the_export_only_with_the_same_weights(embedder, encoder, monkeypatch):
    view, settings = embedder.views[0], comps.Settings(encoder=encoder)
    by_torch = looks.torch_encoder(view, settings)(CHIP[None])[0]
    assert by_torch == pytest.approx(embed(embedder)[3:], rel=0.02, abs=0.01)
    assert looks.torch_encoder(view, replace(settings, encoder=str(view.encoder.parent))) is None
    changed = load_encoder(encoder)
    torch.nn.init.normal_(changed.body.conv_stem.weight)
    monkeypatch.setattr(looks, "load_encoder", lambda _: changed)
    assert looks.torch_encoder(view, settings) is None
