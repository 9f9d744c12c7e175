"""The appraiser's judgement, as an answer records it."""

from typing import Any

from comps.api.answer import Answer
from comps.report.grid import gross_adjustment
from comps.store.builds import Build
from comps.valuation.batch import Batch, Options, listed
from comps.valuation.judgement import matched_columns

_LIMITS = {
    "radius_m": ("The radius", "{:,g} m"),
    "comparables": ("The number of comparables", "{}"),
    "method": ("The method", "{}"),
    "min_similarity": ("The least similarity", "{:g}"),
}


def describe_overrides(
    options: Options, batch: Batch, described: dict[str, Any], build: Build
) -> list[str]:
    """For a batch of one, whose subject has the attributes in `described`."""
    settings, schema, judgement = build.model.settings, build.model.schema, batch.limits.judgement

    def sales(rows: tuple[int, ...]) -> str:
        return ", ".join(build.pool.sales.sale_id[row].decode() for row in rows)

    def matching(column: int) -> str:
        if described[name := schema.modelled[column].name] is None:
            return f"The subject's {name} is unknown, so it could not be matched."
        assumed = ", which is assumed" if batch.subjects.guessed[0, column] else ""
        return f"Comparables must match the subject's {name}{assumed}."

    pinned = "Only the appraiser's own comparables are used" if judgement.only_pinned else "Pinned"
    cases = [
        (judgement.pinned, f"{pinned}: {sales(judgement.pinned)}."),
        (judgement.excluded, f"Excluded: {sales(judgement.excluded)}."),
        *((True, matching(column)) for column in matched_columns(listed(options.match), schema)),
        (judgement.max_age_days, f"Sales are limited to {judgement.max_age_days} days of age."),
        (options.later_sales, "Sales from after the valuation date are admitted."),
    ]
    for name, (label, style) in _LIMITS.items():
        asked, usual = (style.format(getattr(side, name)) for side in (batch.limits, settings))
        cases.append((asked != usual, f"{label} is {asked}, where the build has {usual}."))
    return [sentence for applies, sentence in cases if applies]


def _scored(answer: Answer) -> dict[str, Any]:
    def mean(values: list[float]) -> float | None:
        return round(sum(values) / len(values), 4) if values else None

    return {
        "value": answer.value,
        "fsd": answer.fsd,
        "sale_ids": [comp["sale_id"] for comp in answer.comps],
        "mean_similarity": mean([comp["similarity"] for comp in answer.comps]),
        "mean_gross_adjustment": mean([gross_adjustment(comp) for comp in answer.comps]),
        "mean_distance_m": mean([comp["distance_m"] for comp in answer.comps]),
    }


def compared(theirs: Answer, ours: Answer) -> Answer:
    own, chosen = _scored(theirs), _scored(ours)
    shared = [sale for sale in own["sale_ids"] if sale in chosen["sale_ids"]]
    return theirs._replace(comparison={"own": own, "comps": chosen, "shared": shared})
