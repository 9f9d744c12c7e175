"""The appraiser's judgement, as an answer records it."""

from typing import Any

from comps.api.answer import Answer
from comps.store.builds import Build
from comps.valuation.batch import Options
from comps.valuation.valuer import Limits


def describe_overrides(options: Options, limits: Limits, build: Build) -> list[str]:
    settings, judgement = build.model.settings, limits.judgement

    def sales(rows: tuple[int, ...]) -> str:
        return ", ".join(build.pool.sales.sale_id[row].decode() for row in rows)

    matched = ", ".join(build.model.schema.modelled[column].name for column in judgement.matched)
    pinned = "Only the appraiser's own comparables are used" if options.own else "Pinned"
    cases = [
        (judgement.pinned, f"{pinned}: {sales(judgement.pinned)}."),
        (judgement.excluded, f"Excluded: {sales(judgement.excluded)}."),
        (options.match, f"Comparables must match the subject in {matched}."),
        (judgement.max_age_days, f"No sale is older than {judgement.max_age_days} days."),
        (options.later_sales, "Sales from after the valuation date are admitted."),
    ]
    for name in ("radius_m", "comparables", "method", "min_similarity"):
        asked, usual = getattr(limits, name), getattr(settings, name)
        shown = [f"{value:g}" if isinstance(value, float) else value for value in (asked, usual)]
        cases.append((asked != usual, f"{name} is {shown[0]}, where the build has {shown[1]}."))
    return [sentence for applies, sentence in cases if applies]


def gross_adjustment(comp: dict[str, Any]) -> float:
    return float(sum(map(abs, comp["adjustments"].values())) / comp["price"])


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
