"""Divides the sales into known and held out. No split looks at a price."""

from typing import NamedTuple

import numpy as np
import polars as pl

from comps.errors import CompsError
from comps.evaluation.plan import Plan
from comps.features import holdout
from comps.features.properties import Properties, groups
from comps.inputs.columns import to_text
from comps.inputs.market import MIN_SALES
from comps.inputs.roles import find_roles, require_roles
from comps.inputs.schema import header_key
from comps.inputs.tables import read_table
from comps.progress import log

_KNOWN_LABELS = ("train", "training", "val", "valid", "validation")
_HELD_OUT_LABELS = ("test", "testing", "holdout")


class Round(NamedTuple):
    """Masks over the sales. Only a rolling evaluation has more than one round."""

    known: np.ndarray
    held_out: np.ndarray


def split_name(plan: Plan, dated: bool) -> str:
    if plan.split != "auto":
        return plan.split
    return "given" if plan.split_file is not None else "time" if dated else "location"


def make_rounds(
    split: str, plan: Plan, sales: Properties, sale_ids: pl.Series, region: np.ndarray, seed: int
) -> list[Round]:
    """`region` numbers each sale's region."""
    day = sales.day
    if split == "given":
        rounds = [_given(plan, sale_ids)]
    elif split == "location":
        late = holdout.by_location(sales, plan.test_share, seed)
        rounds = [Round(~late, late)]
    elif split == "region":
        late = np.zeros(len(day), bool)
        for rows in groups(region):
            own = holdout.latest(day[rows], plan.test_share)
            late[rows] = False if own is None else own
        rounds = [Round(~late, late)]
    elif (latest := holdout.latest(day, plan.test_share)) is None:
        rounds = []
    elif split == "time":
        rounds = [Round(~latest, latest)]
    else:
        first = day[latest].min()
        starts = first + np.unique((day[latest] - first) // plan.step_days) * plan.step_days
        rounds = [Round(day < at, (day >= at) & (day < at + plan.step_days)) for at in starts]
    if not rounds or not rounds[0].held_out.any():
        advice = (
            "Mark some as test."
            if split == "given"
            else "Without varied dates, use --split location."
        )
        raise CompsError(f"The {split} split holds out no sale. {advice}")
    if rounds[0].known.sum() < MIN_SALES:
        raise CompsError(
            f"The {split} split leaves {rounds[0].known.sum()} sales to learn from, and "
            f"{MIN_SALES} are needed. Add sales, or hold out fewer."
        )
    return rounds


def _given(plan: Plan, sale_ids: pl.Series) -> Round:
    table = read_table(plan.split_file, "the split")
    headers = table.cells.columns
    roles = find_roles(table.name, headers, {})
    require_roles(table.name, headers, roles, ["sale_id"])
    header = next((h for h in headers if header_key(h) == "split"), None)
    if header is None:
        raise CompsError(f"{table.name}: no split column. Add one that says train or test.")
    ids, labels = (
        to_text(table.cells[roles["sale_id"]]),
        to_text(table.cells[header]).str.to_lowercase(),
    )
    if strange := set(labels.drop_nulls()) - {*_KNOWN_LABELS, *_HELD_OUT_LABELS}:
        raise CompsError(
            f"{table.name}: split is {min(strange)!r}. Write train, validation or test."
        )
    known, held_out = (
        sale_ids.is_in(ids.filter(labels.is_in(kind)).implode()).to_numpy()
        for kind in (_KNOWN_LABELS, _HELD_OUT_LABELS)
    )
    if (both := known & held_out).any():
        raise CompsError(f"{table.name}: {sale_ids.filter(both)[0]} is on both sides of the split.")
    if unlisted := int((~known & ~held_out).sum()):
        log.warning(f"{unlisted:,} sales are not in {table.name}, and are left out.")
    return Round(known, held_out)
