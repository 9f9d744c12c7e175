"""The pair head as it answers."""

from typing import NamedTuple


class Head(NamedTuple):
    """Two ONNX graphs: `ranking` scores all candidates, and `judging` reads the best together."""

    ranking: bytes
    judging: bytes
