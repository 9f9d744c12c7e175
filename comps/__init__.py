"""comps finds the most comparable earlier sales, adjusts each to the subject, and gives a value."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from comps.api.answer import Answer
    from comps.api.building import build_index, train
    from comps.api.evaluating import Evaluation, evaluate, tune
    from comps.api.history import History
    from comps.api.index import Index
    from comps.api.inspecting import inspect
    from comps.demo.town import generate_town
    from comps.errors import CompsError, RefusedError
    from comps.evaluation.plan import Plan
    from comps.inputs.schema import Reading
    from comps.settings import Settings

__all__ = [
    "Answer",
    "CompsError",
    "Evaluation",
    "History",
    "Index",
    "Plan",
    "Reading",
    "RefusedError",
    "Settings",
    "build_index",
    "evaluate",
    "generate_town",
    "inspect",
    "train",
    "tune",
]

_HOMES = {
    "Answer": "api.answer",
    "CompsError": "errors",
    "Evaluation": "api.evaluating",
    "History": "api.history",
    "RefusedError": "errors",
    "Index": "api.index",
    "Plan": "evaluation.plan",
    "Reading": "inputs.schema",
    "Settings": "settings",
    "build_index": "api.building",
    "evaluate": "api.evaluating",
    "generate_town": "demo.town",
    "inspect": "api.inspecting",
    "train": "api.building",
    "tune": "api.evaluating",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a query never pays for what building needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'comps' has no attribute {name!r}")
    return getattr(import_module(f"comps.{_HOMES[name]}"), name)
