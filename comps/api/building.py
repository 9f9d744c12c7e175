"""Training a model and building an index."""

import time
from datetime import date
from pathlib import Path
from typing import Any, Unpack

from comps.api import gate
from comps.api.drafting import fit, make_draft
from comps.api.job import Inputs, Job
from comps.errors import CompsError, DamagedError
from comps.features.frames import days, frame_to_properties
from comps.inputs.subjects import typed_day
from comps.inputs.tables import Source
from comps.model.model import Model, drifted, misfit
from comps.progress import log
from comps.store import history
from comps.store.builds import PRIVATE_FACTS, Build, load_build, load_model
from comps.store.door import refresh_door
from comps.store.layout import BUILDS, MODELS, build_lock, current, id_time, make_current, new_id
from comps.store.publish import publish_build, publish_model
from comps.tasks import at_once, on_cluster

_MOST_MODEL_AGE_S = 30 * 24 * 3600


def train(sales: Source, **inputs: Unpack[Inputs]) -> str:
    """Train a model for the next `build_index` to use, and return its id.

    The current build keeps answering with the model that it was built with.
    """
    job = Job.read(sales, inputs)
    with build_lock(job.root):
        model = fit(job, for_parcels_too=False)
        publish_model(job.root, name := new_id(), model)
        make_current(job.root, MODELS, name)
    return name


def build_index(
    sales: Source,
    *,
    retrain: bool = False,
    force: bool = False,
    value_roll: bool = False,
    roll_date: date | str | None = None,
    keep_builds: int | None = None,
    scheduler: str | None = None,
    **inputs: Unpack[Inputs],
) -> dict[str, Any]:
    """Publish a build, unless nothing has changed, and return a summary of the run.

    That has the build's row of the `builds` table, and a `status` of published or unchanged.
    RefusedError says why a build looks wrong; `force` publishes it all the same. If anything
    fails, the last build goes on answering.
    """
    if roll_date is not None and not value_roll:
        raise CompsError("--roll-date dates the roll. Give --value-roll too.")
    roll_day = None if roll_date is None else typed_day(roll_date)
    if keep_builds is not None and keep_builds < 1:
        raise CompsError("--keep-builds must be at least 1.")
    started, root = time.monotonic(), Path(inputs.get("index", "index"))
    last = current(root, BUILDS)
    job, earlier = at_once(lambda: Job.read(sales, inputs), lambda: _earlier_build(root))
    if value_roll and job.market.parcels.is_empty():
        raise CompsError("--value-roll needs parcel ids. Give --parcels, or name their column.")
    with build_lock(job.root), on_cluster(scheduler):
        if current(root, BUILDS) != last:  # Another run ended while this one read.
            earlier = _earlier_build(root)
        summary = _build(job, earlier, retrain, force)
        if value_roll:
            from comps.api.roll import value_the_roll

            summary["roll_run"] = value_the_roll(job.root, summary["build"], roll_day)
        if keep_builds is not None:
            summary["pruned"] = history.prune(job.root, keep_builds, history.GRACE_HOURS)
    return summary | {"seconds": round(time.monotonic() - started, 1)}


def _build(job: Job, earlier: Build | None, retrain: bool, force: bool) -> dict[str, Any]:
    draft = None
    if earlier is not None and not force:
        gate.check_input(earlier, job.market)
    name, model, reason = _current_model(job)
    reason = "you asked for it" if retrain else reason
    is_current = earlier is not None and earlier.name == current(job.root, BUILDS)
    reusable = earlier if earlier and is_current and earlier.manifest["model"] == name else None
    if model is not None and reason is None:
        if (draft := make_draft(job, name, model, reusable)) is None and earlier is not None:
            refresh_door(job.root)
            row = {key: fact for key, fact in earlier.manifest.items() if key not in PRIVATE_FACTS}
            del row["format"]
            return {"status": "unchanged", **row, "trained": None}
        reason = draft and drifted(
            model, draft.build.pool.sales.properties.day, draft.build.pool.residual
        )
    if reason or draft is None:
        log.info(f"Training, as {reason}.")
        model, reusable = fit(job, for_parcels_too=True), None
        draft = make_draft(job, name := new_id(), model, None)
    assert draft is not None and model is not None
    measured: dict[str, float | None] = {"error": gate.usual_error(draft.build)}

    def admit() -> None:
        if earlier is not None:
            measured.update(gate.check_values(earlier, draft.build, force=force))
        if reason:
            publish_model(job.root, name, model)

    row = publish_build(draft, reusable, admit)
    if row["suspect_sales"]:
        log.warning(
            f"  Prices that look wrong, and are discounted: {row['suspect_sales']:,}. "
            'comps sql "FROM suspect_sales" lists them.'
        )
    return {"status": "published", **row, "notes": job.notes, "trained": reason, **measured}


def _earlier_build(root: Path) -> Build | None:
    """The current build or, if that is damaged, the last sound one, for the gate to go by."""
    if (name := current(root, BUILDS)) is None:
        return None
    try:
        return load_build(root, name, thorough=True)
    except DamagedError as error:
        log.warning(f"{str(error).partition(' Run ')[0]} Building afresh.")
        return history.last_sound(root, before=name)


def _current_model(job: Job) -> tuple[str, Model | None, str | None]:
    """Its id, the model, and why another is needed, if one is."""
    if (name := current(job.root, MODELS)) is None:
        return "", None, "there is no model"
    try:
        model = load_model(job.root, name, thorough=True)
    except DamagedError:
        return "", None, "the model is damaged"
    sales, imagery = job.market.sales, job.imagery
    if (imagery and bool(imagery.maps)) != (model.looks and model.looks.has_maps):
        lost = ": no --images was given, and the last model had some" * (imagery is None)
        return name, model, f"the layers of imagery have changed{lost}"
    sold = frame_to_properties(sales, model.schema, days(sales))
    if time.time() - id_time(name) > _MOST_MODEL_AGE_S and (
        sales.height != model.sales or sold.day.max() != model.last_day
    ):
        return name, model, "the model is a month old"
    return name, model, misfit(model, job.market.schema, job.settings, sold)
