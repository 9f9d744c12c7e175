"""Runs an exported network."""

from functools import lru_cache, partial

import numpy as np

from comps.networks.sessions import open_session

_BLOCK_VALUES = 32_768  # Input values a call, so that a block's layers stay in the CPU's cache.


# Optimising would cost a query more than it saves.
_session = lru_cache(maxsize=16)(partial(open_session, optimise=False))


def run_graph(graph: bytes, **inputs: np.ndarray) -> list[np.ndarray]:
    """The graph's outputs. All inputs and outputs have one row per item."""
    first = next(iter(inputs.values()))
    step = max(1, _BLOCK_VALUES // max(1, first[:1].size))
    blocks = [
        _session(graph).run(None, {name: rows[at : at + step] for name, rows in inputs.items()})
        for at in range(0, max(1, len(first)), step)
    ]
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]
