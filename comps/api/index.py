"""An index that answers questions."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from comps.api.answer import Answer
from comps.api.answering import make_answer
from comps.api.overrides import compared
from comps.api.subject_images import look_with
from comps.api.tables import Tables
from comps.errors import CompsError
from comps.imagery.allowance import Allowance
from comps.inputs.cells import day_date
from comps.inputs.schema import Reading
from comps.inputs.subjects import one_subject
from comps.store.builds import PRIVATE_FACTS, Build, load_build
from comps.store.layout import current_build
from comps.valuation.batch import Options, value_batch
from comps.valuation.flags import Status

if TYPE_CHECKING:
    import polars as pl

    from comps.inputs.tables import Source


class Limiting(TypedDict, total=False):
    """What any question may vary. `match` names attributes, and `exclude` holds sale ids."""

    radius_m: float | None
    comparables: int | None
    method: str | None
    min_similarity: float | None
    later_sales: bool
    max_age_days: int | None
    match: Sequence[str]
    exclude: Sequence[str]


class Index(Tables):
    """An index folder. Each call answers from the build that is current when the call starts.

    Keep the object to keep that build warm. Threads may share it. With `build`, it answers from
    that one instead, to repeat an old answer. Over its whole life, it makes no more web requests
    for imagery than the build's `max_requests`.
    """

    def __init__(self, path: str | Path = "index", *, build: str | None = None) -> None:
        super().__init__(path, build=build)
        self._build: Build | None = None
        self._allowance = Allowance()

    def _current(self) -> Build:
        name, build = self._fixed or current_build(self.path), self._build
        if build is None or build.name != name:
            build = self._build = load_build(self.path, name)
        return build

    def query(
        self,
        lat: float | None = None,
        lon: float | None = None,
        *,
        parcel: str | None = None,
        attributes: Mapping[str, Any] | None = None,
        as_of: date | str | None = None,
        image: str | Path | None = None,
        pin: Sequence[str] = (),
        own: Sequence[str] = (),
        **limits: Unpack[Limiting],
    ) -> Answer:
        """Value one subject, given by a point, a parcel id or both.

        `as_of` defaults to the day after the latest sale. Sales in `pin` are used whatever the
        rules say. Those in `own` are used alone, and the answer compares them with ours. With no
        sale in reach, the answer has a status and no value; a mistyped question raises CompsError.
        """
        build, options = self._current(), Options(pin=pin, own=own, **limits)
        given = {} if attributes is None else dict(attributes)  # A row of pandas serves too.
        subject = one_subject(build.model.schema, lat, lon, parcel, as_of, given)
        notes: list[str] = []
        look = look_with(build, self._allowance, image=image, notes=notes)

        def answer(options: Options) -> Answer:
            batch = value_batch(subject, build.model, build.pool, build.register, options, look)
            if batch.valuations.status[0] == Status.NO_POSITION:
                raise CompsError(
                    f"The index has no parcel {parcel}. Check the id and the rejected_rows table, "
                    "or give --lat and --lon."
                )
            made = make_answer(subject, batch, build, options, given, image)
            return made._replace(notes=made.notes + notes)

        theirs = answer(options)
        return compared(theirs, answer(options._replace(own=(), pin=()))) if own else theirs

    def report(self, answer: Answer) -> str:
        """The answer as one self-contained HTML page, to print or to file."""
        from comps.report.appraisal import appraisal_page

        return appraisal_page(answer.to_dict(), self.build_of(answer))

    def build_of(self, answer: Answer | None = None) -> Build:
        """The build that gave an answer or, without one, the build that would give the next."""
        build = self._current()
        return (
            load_build(self.path, answer.build) if answer and answer.build != build.name else build
        )

    def value(
        self,
        subjects: "Source",
        *,
        as_of: date | str | None = None,
        reading: Reading | None = None,
        store: bool = True,
        max_requests: int | None = None,
        **limits: Unpack[Limiting],
    ) -> "pl.DataFrame":
        """Value a file or frame of subjects: one row each, in order, with a status.

        `as_of` dates the subjects that have no date. Unless `store` is false, the rows also go to
        the `valuations` table, and their comparables to `comparables`, under one `run`.
        `max_requests` gives this call an allowance of web requests of its own.
        """
        from comps.api.valuing import value_table

        build, root, reading = self._current(), self.path if store else None, reading or Reading()
        allowance = self._allowance if max_requests is None else Allowance()
        look = look_with(build, allowance, max_requests=max_requests)
        return value_table(subjects, build, Options(**limits), as_of, reading, root, look)

    def info(self) -> dict[str, Any]:
        """What the current build holds, and how it was made."""
        build = self._current()
        model, schema = build.model, build.model.schema
        facts = {k: v for k, v in build.manifest.items() if k not in (*PRIVATE_FACTS, "radius_m")}
        tomorrow = day_date(build.register.today).isoformat() if schema.dated else None
        return facts | {
            "default_valuation_date": tomorrow,
            "model_trained_on_sales": model.sales,
            "range_calibrated_on_sales": model.errors.sales,
            "shards": len(build.pool.grid.shards.cell),
            "imagery": [s.where for s in build.imagery.photos + build.imagery.maps]
            if build.imagery
            else [],
            "columns": schema.headers,
            "attributes": {attribute.name: attribute.kind for attribute in schema.attributes},
            "settings": vars(model.settings).copy(),
        }
