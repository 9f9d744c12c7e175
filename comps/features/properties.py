"""Sales, parcels and subjects in the one form that the models read."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, NamedTuple, TypeVar

import numpy as np

from comps.inputs.cells import id_key

FOLDS = 5
NO_FOLD = -1
NO_KEY = 0
NEVER = np.iinfo(np.int32).max

Record = TypeVar("Record", bound=tuple[Any, ...])


class Properties(NamedTuple):
    """`day` counts from 1970, and is 0 in an undated market.

    `attributes` is float32 [properties, modelled attributes]: numbers, category codes, NaN gaps.
    `image` is float32 [properties, image features], of width 0 in a build without imagery.
    """

    lat: np.ndarray
    lon: np.ndarray
    day: np.ndarray
    attributes: np.ndarray
    image: np.ndarray


class Sales(NamedTuple):
    """`fold` names the member of the model that is never shown the sale's price.

    Ids are UTF-8 bytes. `frame_row` is the sale's position in the frame that it came from.
    """

    properties: Properties
    price: np.ndarray
    parcel_key: np.ndarray
    fold: np.ndarray
    sale_id: np.ndarray
    parcel_id: np.ndarray
    frame_row: np.ndarray


def take(record: Record, rows: Any) -> Record:
    """The same record of arrays, with only the given rows."""
    parts = (take(part, rows) if isinstance(part, tuple) else part[rows] for part in record)
    return type(record)(*parts)


def concatenate(records: list[Record]) -> Record:
    parts = (
        concatenate(list(same)) if isinstance(same[0], tuple) else np.concatenate(same)
        for same in zip(*records, strict=True)
    )
    return type(records[0])(*parts)


def id_keys(ids: Iterable[str | None]) -> np.ndarray:
    """Ids as stable 64-bit numbers, whatever their spelling. NO_KEY stands for None."""
    digests = (
        bytes(8) if text is None else blake2b(id_key(text).encode(), digest_size=8).digest()
        for text in ids
    )
    return np.frombuffer(b"".join(digests), "<i8").copy()


def groups(keys: np.ndarray) -> list[np.ndarray]:
    """The positions of each distinct key, in order of key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
