"""Outlines that someone drew, each with a class and a confidence."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from comps.additions.ground import in_degrees, repaired
from comps.errors import CompsError, suggest
from comps.inputs.vectors import read_features
from comps.progress import log

CONFIDENCES = ("high", "medium", "low")
UNNAMED = "addition"


@dataclass(frozen=True)
class Labels:
    """`shapes` are in degrees. Those that are not `sure` are neither objects nor background."""

    shapes: np.ndarray
    classes: np.ndarray
    sure: np.ndarray
    repaired: int = 0

    def __getitem__(self, rows: np.ndarray) -> "Labels":
        return Labels(self.shapes[rows], self.classes[rows], self.sure[rows], self.repaired)

    def __len__(self) -> int:
        return len(self.shapes)


def read_labels(paths: Iterable[Path], class_column: str | None = None) -> Labels:
    """Classes are read without regard to case. If no file has any, all are `addition`."""
    files = {path: _read_file(path, class_column) for path in dict.fromkeys(paths)}
    if not files:
        raise CompsError("No label file was given. Name one with --labels.")
    shapes, classes, sure = (
        np.concatenate([getattr(file, part) for file in files.values()])
        for part in ("shapes", "classes", "sure")
    )
    if not classes.any():
        classes[:] = UNNAMED
    else:
        for path, file in files.items():
            if len(blank := np.flatnonzero((file.classes == "") & file.sure)):
                raise CompsError(
                    f"{path.name}: {len(blank)} of its labels have no class, while others have "
                    "one. Fill it in, or set their confidence to low."
                )
    mended = sum(file.repaired for file in files.values())
    log.info(
        f"Labels: {sure.sum():,} read, {(~sure).sum():,} of low confidence left out, "
        f"{mended:,} repaired."
    )
    return Labels(shapes, classes, sure, mended)


def _read_file(path: Path, class_column: str | None) -> Labels:
    if path.is_dir() and any(path.glob("*.g*")) and path.suffix.lower() != ".gdb":
        raise CompsError(f"{path} is a folder. Repeat --labels for each file in it.")
    features = read_features(path)
    if not len(features.shapes):
        return Labels(np.empty(0, object), np.empty(0, object), np.empty(0, bool))
    columns = features.columns
    if class_column and class_column.casefold() not in map(str.casefold, columns.columns):
        raise CompsError(
            f"{path.name}: no column {class_column}. {suggest(class_column, columns.columns)}"
        )
    classes = _words(columns, class_column or "class", len(features.shapes))
    confidence = _words(columns, "confidence", len(features.shapes))
    if len(odd := np.flatnonzero(~np.isin(confidence, ["", *CONFIDENCES]))):
        raise CompsError(
            f"{path.name}: feature {odd[0] + 1} has the confidence {confidence[odd[0]]!r}. "
            "Write high, medium or low, or leave it empty."
        )
    drawn = in_degrees(features, path.name)
    shapes = repaired(drawn)
    usable = shapely.area(shapes) > 0
    if not usable.any():
        raise CompsError(f"{path.name} has no polygons. Labels are outlines, not points or lines.")
    if not usable.all():
        log.warning(f"{path.name}: {(~usable).sum():,} features are not polygons; left out.")
    mended = int((usable & ~shapely.is_valid(drawn)).sum())
    return Labels(shapes, classes, confidence != "low", mended)[usable]


def _words(columns: pl.DataFrame, name: str, count: int) -> np.ndarray:
    for column in columns:
        if column.name.casefold() == name.casefold():
            cells = ("" if cell is None else str(cell) for cell in column)
            return np.array([" ".join(cell.lower().split()) for cell in cells], object)
    return np.full(count, "", object)
