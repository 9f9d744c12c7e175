"""The backbone in 8-bit integers, which a CPU runs about twice as fast."""

from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from comps.additions.network import Network
from comps.networks.exporting import export


class _Backbone(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = deepcopy(network).cpu().eval()
        self.network.set_submodule("backbone", self.network.backbone.layers[0])  # No bfloat16.

    def forward(self, pictures: Tensor) -> list[Tensor]:
        features = self.network.features(pictures)
        return [features[level] for level in self.network.levels]


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, pictures: Iterable[np.ndarray]) -> None:
        self.batches = ({"pictures": picture[None]} for picture in pictures)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.batches, None)


def quantised_backbone(network: Network, pictures: np.ndarray) -> bytes:
    """An ONNX graph, with ranges that suit these `pictures` [count, px, px, 3]."""
    example = {"pictures": torch.from_numpy(pictures[:1])}
    outputs = [f"level_{level}" for level in network.levels]
    graph = export(_Backbone(network), example, outputs, free_axes=(0, 1, 2))
    with TemporaryDirectory() as folder:
        (file := Path(folder, "backbone.onnx")).write_bytes(graph)
        quantization.quant_pre_process(file, file, skip_optimization=True, skip_symbolic_shape=True)
        quantization.quantize_static(
            file,
            file,
            _Examples(pictures),
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool", "Resize"],
            per_channel=True,
            reduce_range=True,  # A CPU without VNNI would overflow on weights of 8 bits.
            activation_type=quantization.QuantType.QUInt8,
        )
        return file.read_bytes()
