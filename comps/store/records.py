"""Saves nested records as JSON, raw arrays and ONNX files. Loading maps them and runs no code."""

import json
import mmap
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, get_args, get_origin

import numpy as np

from comps.errors import DamagedError

Record = TypeVar("Record")

_ALIGNMENT = 64


def _field_types(kind: Any) -> dict[str, Any] | None:
    if is_dataclass(kind):
        return {field.name: field.type for field in fields(kind)}
    return dict(kind.__annotations__) if hasattr(kind, "_fields") else None


def save_record(record: object, folder: Path) -> None:
    def describe(value: Any, name: str, arrays: BinaryIO) -> Any:
        if isinstance(value, np.ndarray):
            arrays.write(bytes(-arrays.tell() % _ALIGNMENT))
            entry = {"dtype": value.dtype.str, "shape": value.shape, "offset": arrays.tell()}
            arrays.write(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            return entry
        if isinstance(value, bytes):
            (folder / f"{name}.onnx").write_bytes(value)
            return f"{name}.onnx"
        if (types := _field_types(type(value))) is not None:
            return {
                part: describe(getattr(value, part), f"{name}.{part}", arrays) for part in types
            }
        if isinstance(value, list):
            return [describe(item, f"{name}.{at}", arrays) for at, item in enumerate(value)]
        return value

    with (folder / "arrays.bin").open("wb") as arrays:
        description = describe(record, type(record).__name__.lower(), arrays)
        arrays.write(bytes(_ALIGNMENT))
    (folder / "record.json").write_text(json.dumps(description), encoding="utf-8")


def load_record(kind: type[Record], folder: Path) -> Record:
    def rebuild(kind: Any, entry: Any) -> Any:
        if entry is None:
            return None
        if type(None) in get_args(kind):
            kind = get_args(kind)[0]
        if kind is np.ndarray:
            dtype = np.dtype(entry["dtype"])
            if dtype.hasobject:
                raise ValueError("an array of objects")
            return np.ndarray(entry["shape"], dtype, arrays, entry["offset"])
        if kind is bytes:
            return (folder / Path(entry).name).read_bytes()
        if (types := _field_types(kind)) is not None:
            return kind(**{name: rebuild(types[name], part) for name, part in entry.items()})
        if get_origin(kind) is list and get_args(kind) != (str,):
            return [rebuild(get_args(kind)[0], item) for item in entry]
        return entry

    try:
        with (folder / "arrays.bin").open("rb") as file:
            arrays = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return rebuild(kind, json.loads((folder / "record.json").read_bytes()))
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise DamagedError(f"{folder} is damaged ({error}). Run comps build-index again.") from None
