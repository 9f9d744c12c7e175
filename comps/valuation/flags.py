"""What an answer says about itself: its status, and what was assumed or is doubtful."""

from enum import IntFlag, auto

OK = "ok"
NO_COMPARABLES = "no_comparables"
NO_POSITION = "no_position"
BAD_INPUT = "bad_input"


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
    Flag.FEW_COMPARABLES: "Fewer sales than asked for lie within the radius.",
    Flag.RETROSPECTIVE: "Retrospective: the model and market index have seen sales from after the "
    "valuation date.",
    Flag.LATER_SALES: "Sales from after the valuation date were admitted as comparables.",
    Flag.UNDATED: "The sales have no dates, so prices are not adjusted for market time.",
}


def flag_names(flags: int) -> list[str]:
    return [str(flag.name).lower() for flag in Flag(flags)]


def attributes_from(flags: int) -> str:
    """Where the subject's description came from, naming the least certain source."""
    if flags & Flag.TYPICAL_PROPERTY:
        return "typical"
    if flags & Flag.TYPICAL_ATTRIBUTES:
        return "partly typical"
    return "parcel" if flags & Flag.PARCEL_ATTRIBUTES else "given"
