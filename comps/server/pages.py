"""The server's own pages."""

from importlib.resources import files
from typing import Any

from comps.api.answer import Answer
from comps.report.appraisal import appraisal_facts
from comps.report.maps import Frame
from comps.report.pages import render
from comps.store.builds import Build

_PACKAGE = "comps.server"
_MAP_PX = 700


def review_script() -> str:
    return (files(_PACKAGE) / "templates" / "review.js").read_text(encoding="utf-8")


def review_page(build: Build) -> str:
    """The form, beside a map of all sales to click on."""
    sold = build.pool.sales.properties
    frame, backdrop = Frame.around(sold.lat, sold.lon, _MAP_PX, share=0.995), None
    if build.imagery is not None:
        from comps.report.pictures import Pictures

        backdrop = Pictures(build, build.imagery).backdrop(frame)
    facts = {
        "manifest": build.manifest,
        "schema": build.model.schema,
        "settings": build.model.settings,
        "has_source_method": build.model.source_head is not None,
        "frame": frame,
        "backdrop": backdrop,
        "dots": frame.dots(sold.lat, sold.lon),
    }
    return render("review.html", facts, _PACKAGE)


def review_sheet(answer: Answer, build: Build) -> str:
    """The body of the report, with buttons to pin and exclude."""
    return render(
        "appraisal_body.html", appraisal_facts(answer.to_dict(), build) | {"review": True}
    )


def api_page(openapi: dict[str, Any]) -> str:
    return render("api.html", {"api": openapi, "type_name": _type_name}, _PACKAGE)


def _type_name(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        return str(schema["$ref"].rpartition("/")[2])
    if "items" in schema:
        return f"list of {_type_name(schema['items'])}"
    choices = [
        *map(_type_name, schema.get("anyOf", ())),
        *map('"{}"'.format, schema.get("enum", ())),
    ]
    return " or ".join(choices) or str(schema["type"])
