"""Runs an exported network."""

from functools import lru_cache

import numpy as np
import onnxruntime

_BLOCK_VALUES = 32_768  # Input values a call, so that a block's layers stay in the CPU's cache.


@lru_cache(maxsize=16)
def _session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Batches are spread over threads higher up, and optimising costs a query more than it saves.
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def run_graph(graph: bytes, **inputs: np.ndarray) -> list[np.ndarray]:
    """The graph's outputs. All inputs and outputs have one row per item."""
    first = next(iter(inputs.values()))
    step = max(1, _BLOCK_VALUES // max(1, first[:1].size))
    blocks = [
        _session(graph).run(None, {name: rows[at : at + step] for name, rows in inputs.items()})
        for at in range(0, max(1, len(first)), step)
    ]
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]
