"""Training a model and building an index."""

from pathlib import Path
from typing import Any

from comps.errors import DamagedError
from comps.features.frames import days, frame_to_properties, frame_to_sales
from comps.inputs.market import Market, read_market, with_categories
from comps.inputs.schema import Reading
from comps.inputs.tables import Source
from comps.model.model import Model, misfit
from comps.progress import log
from comps.settings import Settings
from comps.store.builds import load_model
from comps.store.layout import MODELS, build_lock, current
from comps.store.publish import publish_build, publish_model
from comps.valuation.pool import build_pool


def train(
    sales: Source,
    *,
    parcels: Source | None = None,
    index: str | Path = "index",
    settings: Settings | None = None,
    reading: Reading | None = None,
) -> str:
    """Train a model for the next `build_index` to use, and return its id.

    The current build keeps answering with the model that it was built with.
    """
    root, settings = Path(index), settings or Settings()
    market = read_market(sales, parcels, reading or Reading(), settings)
    with build_lock(root):
        return publish_model(root, _train(market, settings))


def build_index(
    sales: Source,
    *,
    parcels: Source | None = None,
    index: str | Path = "index",
    settings: Settings | None = None,
    reading: Reading | None = None,
    retrain: bool = False,
) -> dict[str, Any]:
    """Publish a new build, and return its row of the `builds` table.

    `sales` and `parcels` are paths or frames. A model is trained when there is none, or the
    current one does not fit the input.
    If anything fails, the last build goes on answering.
    """
    root, settings = Path(index), settings or Settings()
    market = read_market(sales, parcels, reading or Reading(), settings)
    with build_lock(root):
        name, model = _current_model(root)
        reason: str | None = "you asked for it" if retrain else "there is no model"
        if model is not None and not retrain:
            sold = frame_to_properties(market.sales, model.schema, days(market.sales))
            reason = misfit(model, market.schema, settings, sold)
        if name is None or model is None or reason:
            log.info(f"Training, as {reason}.")
            model = _train(market, settings)
            name = publish_model(root, model)
        log.info("Embedding and indexing.")
        market = with_categories(market, model.schema)
        pool = build_pool(frame_to_sales(market.sales, market.schema), model.tower)
        if suspects := int((pool.suspect > 0).sum()):
            log.warning(f"  {suspects:,} prices look wrong and are discounted: see suspect_sales.")
        return publish_build(root, market, model._replace(settings=settings), name, pool)


def _current_model(root: Path) -> tuple[str | None, Model | None]:
    name = current(root, MODELS)
    try:
        return name, None if name is None else load_model(root, name)
    except DamagedError:
        return None, None


def _train(market: Market, settings: Settings) -> Model:
    from comps.training.train import train_model

    return train_model(frame_to_sales(market.sales, market.schema), market.schema, settings).model
