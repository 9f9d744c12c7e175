"""Trains the tower: its value members on sales, then its embedding on pairs within the radius."""

import numpy as np
import torch
from sklearn.neighbors import KDTree
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from comps.errors import CompsError
from comps.features.market_index import YEAR_DAYS, MarketIndex, fit_market_index
from comps.features.properties import FOLDS, Properties, Sales, take
from comps.features.scaling import PLACE_COLUMNS, Scaling, fit_scaling
from comps.features.suspects import fit_to_learn_from
from comps.imagery.looks import has_image
from comps.inputs.schema import Schema
from comps.model.tower import Tower, era_ramps, log_area
from comps.networks.exporting import export
from comps.settings import Settings
from comps.training import trees
from comps.training.descent import descend
from comps.training.sight import SeeingTower
from comps.training.tower_network import Encoded, Encoder, TowerNetwork

_MOST_COMPARED = 12
_MOST_APART = 24
_MOST_SEEN = 30_000
_MOST_ENCODED = 60_000  # Larger markets are encoded a batch at a time, to save memory.
_ERA_YEARS = 2.0
_MOST_ERAS = 4
_LIKENESS_SALES = 6000
_LIKENESS_PARTNERS = 48
# A gross adjustment of 100% weighs as much as this many times the usual distance to the last
# candidate, and a year's age as much as this gross adjustment on top of the market's own move.
_REACHES_PER_GROSS = 3.5
_GROSS_PER_YEAR = 0.05
_HALF_LIFE_YEARS = 4.0
_DATED_GAPS = 0.2  # The correlation of a column's gaps with the date.


def train_tower(sales: Sales, schema: Schema, settings: Settings) -> Tower:
    properties, seed = sales.properties, settings.seed
    generator = torch.Generator().manual_seed(seed)
    scaling = fit_scaling(properties, schema)
    x = scaling.model_input(properties)
    log_price = np.log(sales.price) - log_area(properties.attributes, schema.area_column)
    market, rough_residual = _first_look(x, log_price, properties.day, seed)
    genuine = fit_to_learn_from(sales, rough_residual)
    sales, properties, x = take(sales, genuine), take(properties, genuine), x[genuine]
    target = log_price[genuine] - market.level_on(properties.day)
    weight = _recency_weights(properties.day)
    yearly_move = market.level_on(properties.day) - market.level_on(properties.day - 365)
    era_days = _era_days(properties.day)
    eras = era_ramps(properties.day, era_days)

    members = trees.fit_members(x, target, weight, sales.fold, seed)
    importance = np.sum([member.feature_importance("gain") for member in members], axis=0)
    ranked = np.argsort(-importance[PLACE_COLUMNS:][: len(schema.modelled)], kind="stable")
    encoder = Encoder(x, scaling.is_category, ranked, seed)
    network = TowerNetwork(encoder, eras.shape[1], target, settings, generator)
    _fit_value(network, x, eras, target, weight, sales.fold, settings, generator)
    sample = take(properties, np.random.default_rng(seed).permutation(len(x))[:_LIKENESS_SALES])
    effects = _attribute_effects(network, sample, scaling, schema, ranked)
    _fit_likeness(network, sample, scaling, effects, settings, generator)

    graph = export(network, {"x": torch.from_numpy(x[:3])}, ["level", "drift", "likeness"])
    likeness_km = settings.likeness * _REACHES_PER_GROSS * _reach_km(x, settings)
    tower = Tower(
        graph=trees.add_trees(graph, members),
        scaling=scaling,
        area_column=schema.area_column,
        tree_share=0.0,
        era_days=era_days,
        likeness_km=likeness_km,
        gross_per_year=_GROSS_PER_YEAR + float(np.abs(yearly_move).mean()),
        compared=ranked[:_MOST_COMPARED],
        usual_look=0.0,
    )
    blind = sales._replace(properties=properties._replace(image=properties.image[:, :0]))
    tower = tower._replace(tree_share=_tree_share(tower, blind, target))
    rows = np.flatnonzero(has_image(properties.image))
    if not properties.image.shape[1]:
        return tower
    if len(rows) < 2 * FOLDS:
        raise CompsError("Too few of the earlier sales have an image. Check what it covers.")
    rows = rows[:: len(rows) // _MOST_SEEN + 1]
    residual = target[rows] - _unseen_value(tower, take(blind, rows))[0]
    inputs = {"x": x[rows], "image": properties.image[rows].astype(np.float32)}
    tensors = {name: torch.from_numpy(values) for name, values in inputs.items()}
    with torch.no_grad():
        fold = torch.from_numpy(sales.fold[rows]).long()
        seeing = SeeingTower(network, tensors["x"], tensors["image"], torch.tensor(residual), fold)
    examples = {name: values[:3] for name, values in tensors.items()}
    graph = export(seeing, examples, ["level", "drift", "likeness", "imagery"])
    return tower._replace(graph=trees.add_trees(graph, members), usual_look=seeing.usual_look)


def _first_look(
    x: np.ndarray, log_price: np.ndarray, day: np.ndarray, seed: int
) -> tuple[MarketIndex, np.ndarray]:
    """From rough trees: a market index, so that the tower need not learn one, and residuals."""
    market = MarketIndex(*np.zeros((3, 1)))
    rounds = [x]
    if np.ptp(day):
        timeless = _without_dated_gaps(x, day)
        rounds = [x, x] if timeless is x else [timeless, timeless, x]
    for shown in rounds:
        rough = trees.boost(shown, log_price - market.level_on(day), seed, 60)
        excess = log_price - rough.predict(shown, num_threads=1)
        market = fit_market_index(day, excess)
    return market, excess - market.level_on(day)


def _without_dated_gaps(x: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Where only some years record a column, trees would price the market's rise as its gaps."""
    when = (day - day.mean()) / day.std()
    dated = [abs(np.mean(when * gaps)) > _DATED_GAPS * gaps.std() for gaps in np.isnan(x.T)]
    return x[:, np.logical_not(dated)] if any(dated) else x


def _recency_weights(day: np.ndarray) -> np.ndarray:
    """Tastes change, so recent sales count for more. Old ones keep a floor, for old valuations."""
    weight = np.maximum(0.5 ** ((day.max() - day) / YEAR_DAYS / _HALF_LIFE_YEARS), 0.35)
    return weight / weight.mean()


def _era_days(day: np.ndarray) -> np.ndarray:
    first, last = np.quantile(day, 0.002), day.max()
    eras = int(np.clip(round((last - first) / YEAR_DAYS / _ERA_YEARS), 1, _MOST_ERAS))
    return np.linspace(first, last, eras + 1)


def _fit_value(
    network: TowerNetwork,
    x: np.ndarray,
    eras: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    fold: np.ndarray,
    settings: Settings,
    generator: torch.Generator,
) -> None:
    inputs, ramps = torch.from_numpy(x), torch.from_numpy(eras).float()[:, None]
    encoded = network.encoder(inputs) if len(x) <= _MOST_ENCODED else None
    wanted = torch.from_numpy((target - network.centre) / network.spread).float()[:, None]
    shown = torch.from_numpy(weight[:, None] * (fold[:, None] != np.arange(FOLDS))).float()

    def loss_of(rows: Tensor) -> Tensor:
        level, drift = network.value(
            take(encoded, rows) if encoded else network.encoder(inputs[rows])
        )
        miss = level + (drift * ramps[rows]).sum(dim=2) - wanted[rows]
        loss = smooth_l1_loss(miss, torch.zeros_like(miss), reduction="none", beta=0.12)
        return (loss * shown[rows]).mean()

    batch = int(np.clip(len(x) // 60, 32, 512))
    descend(
        network.value,
        loss_of,
        count=len(x),
        batch=batch,
        steps=settings.epochs * min(len(x) // batch, 300),
        generator=generator,
        rate=settings.learning_rate,
        decay=0.5,
        optimiser=settings.optimiser,
        schedule=settings.schedule,
    )


def _attribute_effects(
    network: TowerNetwork, sample: Properties, scaling: Scaling, schema: Schema, ranked: np.ndarray
) -> Tensor:
    """[sales, groups]: what each attribute and the place add to a log value.

    The less important attributes of a wide table go as one, or the work would grow as their square.
    """
    parts = [[column] for column in np.sort(ranked[:_MOST_APART])]
    parts += [ranked[_MOST_APART:].tolist()] if len(ranked) > _MOST_APART else []
    x = torch.from_numpy(scaling.model_input(sample))
    encoded, effects = network.encoder(x), []

    def log_value(changed: Tensor) -> Tensor:
        described = network.encoder.attributes(changed)
        return network.spread * network.value(Encoded(*described, encoded.places))[0].mean(dim=1)

    with torch.no_grad():
        whole = log_value(x)
        for columns in parts:
            usual = x.clone()
            usual[:, PLACE_COLUMNS + np.array(columns)] = 0  # The mean, or the commonest level.
            effects.append(whole - log_value(usual))
            if schema.area_column in columns:
                effects[-1] += torch.tensor(log_area(sample.attributes, schema.area_column))
        usual = x.clone()
        usual[:, PLACE_COLUMNS:] = 0
        effects.append(log_value(usual))
    return torch.stack(effects, dim=1)


def _fit_likeness(
    network: TowerNetwork,
    sample: Properties,
    scaling: Scaling,
    effects: Tensor,
    settings: Settings,
    generator: torch.Generator,
) -> None:
    """Siamese training: a pair's distance in the embedding should be its gross adjustment."""
    x = torch.from_numpy(scaling.model_input(sample))
    encoded, places = network.encoder(x), x[:, :PLACE_COLUMNS].numpy()
    apart_km, partner = KDTree(places).query(places, min(_LIKENESS_PARTNERS, len(x)))
    within = (apart_km <= settings.radius_m / 1000) & (partner != np.arange(len(x))[:, None])
    left, right = torch.from_numpy(np.nonzero(within)[0]), torch.from_numpy(partner[within])
    if not len(left):
        return

    def loss_of(rows: Tensor) -> Tensor:
        a, b = left[rows], right[rows]
        gross = (effects[a] - effects[b]).abs().sum(dim=1)
        one, other = network.likeness(take(encoded, torch.cat([a, b]))).chunk(2)
        distance = ((one - other).square().sum(dim=1) + 1e-6).sqrt()
        return ((distance + 0.05).log() - (gross + 0.05).log()).square().mean()

    steps = min(len(left) // 40, 500)
    descend(
        network.likeness,
        loss_of,
        count=len(left),
        batch=256,
        steps=steps,
        generator=generator,
        rate=0.01,
    )


def _reach_km(x: np.ndarray, settings: Settings) -> float:
    """The usual distance from a sale to the last of as many neighbours as there are candidates."""
    places = x[:, :PLACE_COLUMNS]
    apart = KDTree(places).query(places[:: len(x) // 2000 + 1], min(settings.candidates, len(x)))[0]
    return float(np.clip(np.median(apart[:, -1]), 0.05, max(0.05, settings.radius_m / 2000)))


def _unseen_value(tower: Tower, sales: Sales) -> tuple[np.ndarray, np.ndarray]:
    """On the market's basis, by the members that never saw the prices; and their disagreement."""
    own = sales.properties
    unseen = tower.members(own).of_members(sales.fold)
    area = log_area(own.attributes, tower.area_column)
    return tower.log_value(unseen, own.day) - area, unseen.disagreement


def _tree_share(tower: Tower, sales: Sales, target: np.ndarray) -> float:
    """The blend with the lowest out-of-fold error, drawn towards the middle."""
    rows = slice(None, None, len(target) // 20_000 + 1)
    value, disagreement = _unseen_value(tower, take(sales, rows))
    shares = np.linspace(0, 1, 21)
    miss = np.abs(value - target[rows] - shares[:, None] * disagreement).mean(axis=1)
    return float(0.75 * shares[miss.argmin()] + 0.25 * 0.4)
