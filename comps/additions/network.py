"""Torchvision's Mask R-CNN, in a light form for CPUs and in its full ResNet-50 form."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map
from torchvision.models import detection, resnet18
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import MultiScaleRoIAlign

from comps.errors import CompsError
from comps.networks.devices import device, has_bfloat16

LEAST_SCORE = 0.1
_LEAST_OBJECTNESS = 0.02  # A proposal below this is not worth the heads' time.
_WIDTH = 64

Features = dict[str, Tensor]


class _Quick(nn.Module):
    """Runs its layers in bfloat16. Box arithmetic, outside it, needs all of float32's digits."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, inputs: Any) -> Any:
        kind = next(self.parameters()).device.type
        with torch.autocast(kind, torch.bfloat16, enabled=has_bfloat16(kind)):
            outputs = self.layers(inputs)
        return tree_map(lambda tensor: tensor.float().contiguous(), outputs)


class Network(nn.Module):
    """Takes pictures [count, px, px, 3] from 0 to 255, and never rescales them."""

    def __init__(self, architecture: str, classes: int, start: Path | bool = False) -> None:
        """`start` is True for published weights, a safetensors file of them, or False for none."""
        super().__init__()
        rcnn = (_light if architecture == "light" else _full)(classes + 1, start)
        self.backbone, self.rpn, self.heads = _Quick(rcnn.backbone), rcnn.rpn, rcnn.roi_heads
        # Anchors on the finest level would be three quarters of the proposal stage's work.
        self._proposing = ("1", "2") if architecture == "light" else ("0", "1", "2", "3", "pool")
        self.levels = tuple(dict.fromkeys(("0", *self._proposing)))
        self.rpn.head = _Quick(self.rpn.head)
        self.heads.box_head = _Quick(self.heads.box_head)
        self.heads.mask_head = _Quick(self.heads.mask_head, self.heads.mask_predictor)
        self.heads.mask_predictor = nn.Identity()
        self.mean = nn.Buffer(255 * torch.tensor(rcnn.transform.image_mean))
        self.spread = nn.Buffer(255 * torch.tensor(rcnn.transform.image_std))
        self.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]

    def freeze(self) -> None:
        """Make it quicker, and unfit for training: fold the batch norms into the convolutions."""
        self.rpn.score_thresh = _LEAST_OBJECTNESS
        for module in list(self.modules()):
            for (name, conv), (next_name, norm) in pairwise(list(module.named_children())):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    setattr(module, name, nn.utils.fuse_conv_bn_eval(conv, norm))
                    setattr(module, next_name, nn.Identity())
        for module in self.modules():
            if isinstance(module, _Quick) and has_bfloat16(self.mean.device.type):
                module.bfloat16()

    def features(self, pictures: Tensor) -> Features:
        pixels = pictures.to(self.mean.device).float().contiguous().permute(0, 3, 1, 2)
        return self.backbone(nn.functional.batch_norm(pixels, self.mean, self.spread**2))

    def forward(
        self, pictures: Tensor, targets: list[Features] | None = None
    ) -> tuple[list[Features], Features]:
        """Detections, each with a small mask of its box; or, in training, the losses."""
        return self.detect(self.features(pictures), pictures.shape[1], targets)

    def detect(
        self, features: Features, side: int, targets: list[Features] | None = None
    ) -> tuple[list[Features], Features]:
        """As `forward`, from the features of square pictures."""
        sizes = [(side, side)] * len(features["0"])
        levels = {name: features[name] for name in self._proposing}
        images = ImageList(torch.empty(0, side, side), sizes)  # Only its shape is read.
        proposals, proposal_losses = self.rpn(images, levels, targets)
        found, losses = self.heads(features, proposals, sizes, targets)
        return found, losses | proposal_losses


def _light(classes: int, start: Path | bool) -> Any:
    """ResNet-18 without its last stage, which holds most weights and sees more than a chip."""
    body = resnet18()
    if start:
        _load(body, start, _imagenet_weights)
    backbone = BackboneWithFPN(
        body, {"layer1": "0", "layer2": "1", "layer3": "2"}, [64, 128, 256], _WIDTH
    )

    def pool(side: int, samples: int) -> MultiScaleRoIAlign:
        return MultiScaleRoIAlign(["0", "1", "2"], side, samples, canonical_scale=96)

    return detection.MaskRCNN(
        backbone,
        rpn_anchor_generator=AnchorGenerator(((14, 24, 40), (64, 100, 160)), ((0.5, 1, 2),) * 2),
        rpn_pre_nms_top_n_train=100,
        rpn_post_nms_top_n_train=20,
        rpn_pre_nms_top_n_test=200,
        rpn_post_nms_top_n_test=64,
        rpn_fg_iou_thresh=0.6,
        rpn_batch_size_per_image=128,
        rpn_positive_fraction=0.25,
        box_roi_pool=pool(7, 1),
        box_head=TwoMLPHead(_WIDTH * 7 * 7, 256),
        box_predictor=FastRCNNPredictor(256, classes),
        box_batch_size_per_image=20,
        box_positive_fraction=0.3,
        box_score_thresh=LEAST_SCORE,
        mask_roi_pool=pool(14, 1),
        mask_head=MaskRCNNHeads(_WIDTH, [32, 32, 32], 1),
        mask_predictor=MaskRCNNPredictor(32, 16, classes),
    )


def _full(classes: int, start: Path | bool) -> Any:
    rcnn = detection.maskrcnn_resnet50_fpn(weights_backbone=None, box_score_thresh=LEAST_SCORE)
    if start:
        _load(rcnn, start, _coco_weights)
    rcnn.roi_heads.box_predictor = FastRCNNPredictor(1024, classes)
    rcnn.roi_heads.mask_predictor = MaskRCNNPredictor(256, 256, classes)
    return rcnn


def _imagenet_weights() -> Any:
    import timm

    return timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict()


def _coco_weights() -> Any:
    weights = detection.MaskRCNN_ResNet50_FPN_Weights.COCO_V1
    return weights.get_state_dict(check_hash=True, weights_only=True)


def _load(module: nn.Module, start: Path | bool, published: Any) -> None:
    from safetensors.torch import load_file

    try:
        module.load_state_dict(published() if start is True else load_file(str(start)))
    except Exception as error:  # The hubs' clients raise many kinds.
        raise CompsError(
            f"The starting weights could not be loaded: {str(error).splitlines()[0]} Check the "
            "connection, or give them as a .safetensors file with --weights."
        ) from None
