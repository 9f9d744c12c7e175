"""The JSON that goes in and comes out, as the OpenAPI document describes it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


def _optional(about: str) -> Any:
    return Field(None, description=about)


def _names(about: str) -> Any:
    return Field([], description=about)


def _given(about: str) -> Any:
    return Field(description=about)


class Question(BaseModel):
    """One subject, given by a point, a parcel id or both. A limit left out is the build's."""

    # These become the arguments of Index.query, whose `image` names a file. So none may be added.
    # A limit on length also makes pydantic refuse text that is not valid Unicode.
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, str_max_length=1000
    )

    lat: float | None = _optional("Latitude in WGS 84 degrees.")
    lon: float | None = _optional("Longitude in WGS 84 degrees.")
    parcel: str | None = _optional("A parcel, whose stored attributes fill in the rest.")
    attributes: dict[str, str | bool | int | float | None] = Field(
        {}, description="The subject's attributes, under the names that /index lists."
    )
    as_of: str | None = _optional("Valuation date. By default, the day after the latest sale.")
    radius_m: float | None = _optional("Search radius in metres.")
    comparables: int | None = _optional("How many comparables to use.")
    max_age_days: int | None = _optional("Use no sale older than this.")
    match: list[str] = _names("Attributes in which a comparable must equal the subject.")
    pin: list[str] = _names("Ids of sales to use, whatever the rules say.")
    exclude: list[str] = _names("Ids of sales not to use.")
    own: list[str] = _names("Ids of the only sales to use. The answer scores them against ours.")
    method: Literal["adjusted", "source"] | None = _optional("Adjust prices, or take them as paid.")
    min_similarity: float | None = _optional("The source method uses no sale less similar.")
    later_sales: bool = Field(False, description="Admit sales from after the valuation date.")


class Sale(BaseModel):
    """A sale, as the index has it."""

    sale_id: str = _given("The id that pin, exclude and own take.")
    parcel_id: str | None = _given("Null if the sales have no parcel ids.")
    date: str | None = _given("Null in an undated market.")
    price: float = _given("Always a total.")


class Comparable(Sale):
    """A sale that the value rests on."""

    lat: float = _given("Latitude in WGS 84 degrees.")
    lon: float = _given("Longitude in WGS 84 degrees.")
    distance_m: float = _given("From the subject.")
    bearing_deg: int = _given("From the subject: 0 is north, 90 east.")
    price_per_area: float | None = _given("Where prices are compared by area.")
    pinned: bool = _given("Whether the question named this sale.")
    breaks: list[str] = _given("The rules that would have kept a pinned sale out.")
    similarity: float = _given("The chance that the subject's price is near this one, as paid.")
    weight: float = _given("The weights add up to 1.")
    adjusted_price: float = _given("The price plus the adjustments.")
    adjustments: dict[str, float] = _given("Amounts of money, by what they adjust for.")
    attributes: dict[str, Any] = _given("The property as it was sold.")


class Answer(BaseModel):
    """What comps query --format json prints."""

    value: float | None = _given("The sum of weight times adjusted price. Null unless ok.")
    low: float | None = _given("The bottom of the 80% range.")
    high: float | None = _given("The top of the 80% range.")
    fsd: float | None = _given("Forecast standard deviation, as a share of the value.")
    value_per_area: float | None = _given("Where prices are compared by area.")
    area_unit: str | None = _given("The unit of that area, if it is known.")
    status: str = _given("ok, or why there is no value.")
    date: str | None = _given("The valuation date. Null in an undated market.")
    build: str = _given("The build that answered.")
    model: str = _given("The model of that build.")
    radius_m: float = _given("The search radius.")
    subject: dict[str, Any] = _given("Its position and attributes, and where those came from.")
    flags: list[str] = _given("What was assumed or is doubtful.")
    notes: list[str] = _given("The status and the flags, in words.")
    overrides: list[str] = _given("Where the question departed from the build's rules.")
    question: dict[str, Any] = _given("What was asked. On the same build it gives this answer.")
    comparison: dict[str, Any] | None = _given("With own: that list of sales against ours.")
    comps: list[Comparable] = _given("Heaviest first.")
    history: list[Sale] = _given("The subject parcel's own earlier sales.")


class Attribute(BaseModel):
    """Something that describes a property, and that the model prices."""

    name: str = _given("Its key in a question's attributes.")
    kind: str = _given("number or category.")
    levels: list[str] = _given("The values that a category takes.")


class Served(BaseModel):
    """The build that is answering."""

    build: str = _given("Its id.")
    model: str = _given("The id of its model.")
    sales: int = _given("How many sales it holds.")
    last_sale: str | None = _given("The date of the latest. Null in an undated market.")
    attributes: list[Attribute] = _given("What a question may say about its subject.")


class Refusal(BaseModel):
    """The body of any reply but a 200."""

    error: str = _given("What is wrong, and what to do.")
