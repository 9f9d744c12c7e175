"""What an answer says about itself: its status, and what was assumed or is doubtful."""

from enum import IntEnum, IntFlag, auto

import numpy as np


class Status(IntEnum):
    OK = 0
    NO_COMPARABLES = auto()
    NO_POSITION = auto()
    BAD_INPUT = auto()
    UNLIKE_ANY_SALE = auto()
    TOO_FAR_AHEAD = auto()
    NONE_SIMILAR = auto()


class Flag(IntFlag):
    PARCEL_ATTRIBUTES = auto()
    LATER_ATTRIBUTES = auto()
    TYPICAL_ATTRIBUTES = auto()
    TYPICAL_PROPERTY = auto()
    PARCEL_BY_POSITION = auto()
    SHARED_POINT = auto()
    UNKNOWN_PARCEL = auto()
    PARCEL_ELSEWHERE = auto()
    NEW_CATEGORY = auto()
    FEW_COMPARABLES = auto()
    RETROSPECTIVE = auto()
    LATER_SALES = auto()
    UNDATED = auto()
    UNUSUAL_SUBJECT = auto()
    FAR_AHEAD = auto()
    SUSPECT_COMPARABLE = auto()
    UNADJUSTED = auto()
    NO_IMAGE = auto()


MEANINGS = {
    Flag.PARCEL_ATTRIBUTES: "Attributes that were not given are the parcel's stored ones.",
    Flag.LATER_ATTRIBUTES: "The parcel's attributes were recorded after the valuation date.",
    Flag.TYPICAL_ATTRIBUTES: "Some attributes are unknown. Typical ones stand in, and the range "
    "is wider.",
    Flag.TYPICAL_PROPERTY: "Nothing is known of the property. The answer is for a typical local "
    "one, and the range is wider.",
    Flag.PARCEL_BY_POSITION: "The subject is taken to be the known parcel at this point.",
    Flag.SHARED_POINT: "Several parcels share this point, so none lends its attributes.",
    Flag.UNKNOWN_PARCEL: "The index does not have this parcel id.",
    Flag.PARCEL_ELSEWHERE: "The parcel's stored position is over 500 m from the given point.",
    Flag.NEW_CATEGORY: "A category that no sale has counts as unknown.",
    Flag.FEW_COMPARABLES: "Fewer comparables were found than were asked for.",
    Flag.RETROSPECTIVE: "Retrospective: the model and market index have seen sales from after the "
    "valuation date.",
    Flag.LATER_SALES: "Sales from after the valuation date were admitted as comparables.",
    Flag.UNDATED: "The sales have no dates, so prices are not adjusted for market time.",
    Flag.UNUSUAL_SUBJECT: "The subject is unlike nearly every sale, so the range is wider. Check "
    "its attributes and their units.",
    Flag.FAR_AHEAD: "The valuation date is over 18 months after the latest sale. The market is "
    "taken to stand still after those, and the range is wider.",
    Flag.SUSPECT_COMPARABLE: "A sale with a suspect price is shown, pinned or for want of others. "
    "All that is odd in its price is discounted.",
    Flag.UNADJUSTED: "Prices are averaged as paid, without adjustment (--method source).",
    Flag.NO_IMAGE: "There is no image of the subject, so it is taken to look as its attributes "
    "and place suggest.",
}
REFUSALS = {
    Status.UNLIKE_ANY_SALE: "An attribute lies far beyond that of every sale. Check the subject's "
    "attributes and their units.",
    Status.TOO_FAR_AHEAD: "The valuation date is over five years after the latest sale. Check the "
    "date, or build the index from newer sales.",
    Status.NONE_SIMILAR: "No candidate is similar enough. Lower --min-similarity, or use --method "
    "adjusted.",
}


def combine(conditions: dict[Flag, np.ndarray | np.bool_]) -> np.ndarray:
    """Each subject's flags as one number."""
    return np.sum([flag.value * holds for flag, holds in conditions.items()], axis=0)


def flag_names(flags: int) -> list[str]:
    return [str(flag.name).lower() for flag in Flag(flags)]


def attributes_from(flags: int) -> str:
    """Where the subject's description came from, naming the least certain source."""
    if flags & Flag.TYPICAL_PROPERTY:
        return "typical"
    if flags & Flag.TYPICAL_ATTRIBUTES:
        return "partly typical"
    return "parcel" if flags & Flag.PARCEL_ATTRIBUTES else "given"
