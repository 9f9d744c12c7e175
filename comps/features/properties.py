"""Sales, parcels and subjects in the one form that the models read."""

from collections.abc import Iterable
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
    `image` is [properties, image features]: zeros for no picture, and of width 0 without imagery.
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


class Seekers(NamedTuple):
    """Subjects as retrieval needs them. Only sales before `before_day` are eligible.

    `fold` picks the member of the model that has not seen the subject's own price, where one could
    have; it is NO_FOLD otherwise.
    """

    properties: Properties
    before_day: np.ndarray
    parcel_key: np.ndarray
    fold: np.ndarray


def take(record: Record, rows: Any) -> Record:
    """The same record of arrays, with only the given rows."""
    listed = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"

    def taken(part: Any) -> Any:
        if isinstance(part, tuple):
            return take(part, rows)
        return part.take(rows, axis=0) if listed else part[rows]  # take is the quicker.

    return type(record)(*map(taken, record))


def concatenate(records: list[Record]) -> Record:
    parts = (
        concatenate(list(same)) if isinstance(same[0], tuple) else np.concatenate(same)
        for same in zip(*records, strict=True)
    )
    return type(records[0])(*parts)


def row_keys(*columns: np.ndarray) -> np.ndarray:
    """A stable 64-bit number for each row's bytes. Trailing zero bytes do not count."""
    key = np.zeros(len(columns[0]), np.uint64)
    for number, column in enumerate(columns if len(key) else ()):
        raw = np.ascontiguousarray(column).reshape(len(key), -1).view(np.uint8)
        words = np.pad(raw, ((0, 0), (0, -raw.shape[1] % 8))).view("<u8")
        for position, word in enumerate(words.T):
            key += _scrambled(_scrambled(word) * np.uint64(2 * (position + (number << 20)) + 1))
    return key.view(np.int64)


def _scrambled(word: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser, which leaves zero as zero."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


def id_keys(ids: Iterable[str | None]) -> np.ndarray:
    """Ids as stable 64-bit numbers, whatever their spelling. NO_KEY stands for None."""
    spelled = [b"" if text is None else f"#{id_key(text[:200])}".encode() for text in ids]
    return row_keys(np.array(spelled, bytes))


def matching_rows(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each key, a position in `among` that holds it, or -1."""
    if not len(among):
        return np.full(len(keys), -1)
    order, asked = np.argsort(among), np.argsort(keys)
    found = np.empty(len(keys), int)
    found[asked] = order[np.searchsorted(among[order], keys[asked]).clip(max=len(among) - 1)]
    return np.where(among[found] == keys, found, -1)


def by_key_and_day(key: np.ndarray, day: np.ndarray) -> np.ndarray:
    """The order that `np.lexsort((day, key))` gives, several times sooner."""
    order = np.argsort(key)
    rank = np.cumsum(np.diff(key[order], prepend=key[order[:1]]) != 0)
    order = np.sort((rank << 32) + order) & 0xFFFFFFFF
    return order[np.argsort((rank << 32) + day[order], kind="stable")]


def groups(keys: np.ndarray) -> list[np.ndarray]:
    """The positions of each distinct key, in order of key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
