"""A torch network as an ONNX graph."""

import io
import threading
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn

_exporting = threading.Lock()  # The exporter keeps global state.


def export(
    network: nn.Module,
    inputs: dict[str, Tensor],
    outputs: list[str],
    free_axes: Sequence[int] = (0,),
) -> bytes:
    """The network as ONNX. The `free_axes` of each input may take any length."""
    axes = {name: {axis: f"axis{axis}" for axis in free_axes} for name in inputs}
    file = io.BytesIO()
    with _exporting, warnings.catch_warnings(action="ignore"), torch.no_grad():
        # Tracing takes a tenth of a second, where the newer exporter takes several seconds a graph.
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=18,
            dynamo=False,
        )
    return file.getvalue()
