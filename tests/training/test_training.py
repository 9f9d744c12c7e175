import numpy as np
import polars as pl
import pytest
import torch
from towns import QUICK, TINY, ask, errors

import comps
from comps.model.graph import run_graph
from comps.networks.exporting import export
from comps.training import trees


def test_exported_trees_predict_as_lightgbm_does():
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 4)).astype(np.float32)
    target = np.sin(x[:, 0]) + x[:, 1] * x[:, 2]
    x[::5, 1] = np.nan
    members = [trees.boost(x, target, 0), trees.boost(x, np.ones(900), 1)]
    graph = trees.add_trees(export(torch.nn.Tanh(), {"x": torch.zeros(2, 4)}, ["y"]), members)
    x[::7, 0] = np.nan
    expected = np.column_stack([member.predict(x) for member in members])
    np.testing.assert_allclose(run_graph(graph, x=x)[1], expected, atol=1e-5)


def test_a_seed_repeats_the_model_to_the_byte(known, tmp_path):
    def trained(sales, seed):
        name = comps.train(sales, index=tmp_path, settings=comps.Settings(epochs=2, seed=seed))
        files = (tmp_path / "models" / name).iterdir()
        return {path.name: path.read_bytes() for path in files if path.name != "manifest.json"}

    first = trained(known.head(300), 1)
    assert first == trained(known.head(300).reverse(), 1)
    assert (
        first["model.head.judging.onnx"] != trained(known.head(300), 2)["model.head.judging.onnx"]
    )


def test_no_sale_sees_its_own_price(town, known, index, tmp_path):
    chosen = known["parcel_id"].is_in(known["parcel_id"].gather_every(100).to_list())
    raised = known.with_columns(
        price=pl.when(chosen).then(pl.col("price") * 1.3).otherwise("price")
    )
    comps.build_index(raised, parcels=town.parcels, index=tmp_path, settings=QUICK)
    indexes, subjects = (index, comps.Index(tmp_path)), known.filter(chosen)

    def extra_rise(before, after):
        """How much more the raised sales moved than the others did."""
        moved = np.log(after / before)
        return moved.filter(chosen).mean() - moved.filter(~chosen).mean()

    valued = [i.value(known.drop("price"), store=False, later_sales=True)["value"] for i in indexes]
    stored = [i.sql("SELECT model_value FROM sales ORDER BY sale_id").to_series() for i in indexes]
    assert abs(extra_rise(*valued)) < 0.012 and abs(extra_rise(*stored)) < 0.012
    for sale in subjects.head(5).iter_rows(named=True):
        assert sale["sale_id"] not in [
            c["sale_id"] for c in ask(index, sale, later_sales=True).comps
        ]


def test_unseen_sales_are_valued_near_the_noise_and_inside_the_range(index, unseen):
    # The generated prices scatter by 4.7% on average about their true values.
    assert errors(index, unseen).mean() < 0.075
    valued = index.value(unseen.drop("price"), store=False)
    assert 0.72 < unseen["price"].is_between(valued["low"], valued["high"]).mean() < 0.88


def test_similarity_is_a_calibrated_probability(index, unseen):
    pairs = [
        (comp["similarity"], max(ratio := comp["price"] / sale["price"], 1 / ratio) <= 1.2)
        for sale in unseen.head(150).iter_rows(named=True)
        for comp in ask(index, sale).comps
    ]
    said, happened = np.array(pairs).T
    for band in (said < 0.3, (said >= 0.3) & (said < 0.8), said >= 0.8):
        assert happened[band].mean() == pytest.approx(said[band].mean(), abs=0.08)


def test_the_embedding_finds_more_alike_comparables_than_distance(known, index, unseen, tmp_path):
    comps.build_index(known, index=tmp_path, settings=comps.Settings(epochs=12, likeness=0))

    def gross(engine):
        """Of all the candidates, which are the embedding's choice alone."""
        sales = unseen.head(60).iter_rows(named=True)
        found = [c for sale in sales for c in ask(engine, sale, comparables=40).comps]
        return np.mean([sum(map(abs, c["adjustments"].values())) / c["price"] for c in found])

    assert gross(index) < 0.9 * gross(comps.Index(tmp_path))


@pytest.mark.parametrize(
    "change",
    [
        lambda sales: sales.select("lat", "lon", "price"),
        lambda sales: sales.select("lat", "lon", "date", "price", "wall"),
        lambda sales: sales.with_columns(lat=41.2, lon=-96.6),
        lambda sales: sales.with_columns(lat=pl.int_range(pl.len()) / 10),
        lambda sales: sales.with_columns(price=250_000, date=pl.date(2024, 1, 5), condition=3),
        lambda sales: sales.with_columns(pl.col("price") / 1e6),
    ],
    ids=["no attributes", "no numbers", "one point", "no neighbours", "constants", "millions"],
)
def test_the_smallest_and_oddest_markets_train_and_answer(change, known, tmp_path):
    sales = change(known.unique("parcel_id", maintain_order=True).head(50))
    comps.build_index(sales, index=tmp_path, settings=TINY)
    answer = comps.Index(tmp_path).query(sales["lat"][0] + 0.001, sales["lon"][0])
    assert answer.low < answer.value < answer.high
    assert sales["price"].min() / 2 < answer.value < 2 * sales["price"].max()


@pytest.mark.parametrize(
    "options",
    [
        {"optimiser": "sgd", "schedule": "warm-restarts", "learning_rate": 0.025},
        {"schedule": "cosine", "dropout": 0.1},
    ],
)
def test_other_optimisers_and_schedules_learn(options, known, unseen, tmp_path):
    comps.build_index(known.tail(500), index=tmp_path, settings=comps.Settings(epochs=8, **options))
    assert errors(comps.Index(tmp_path), unseen).median() < 0.1
