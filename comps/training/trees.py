"""Boosted trees, one member for each fold, and their translation into an ONNX node."""

from collections import defaultdict
from typing import Any

import lightgbm
import numpy as np
import onnx
from onnx import helper, numpy_helper

from comps.features.properties import FOLDS

_ROUNDS = 120
_MOST_SALES = 200_000


def boost(
    x: np.ndarray,
    target: np.ndarray,
    seed: int,
    rounds: int = _ROUNDS,
    weight: np.ndarray | None = None,
) -> lightgbm.Booster:
    rows = np.random.default_rng(seed).permutation(len(x))[:_MOST_SALES]
    x, target, weight = x[rows], target[rows], None if weight is None else weight[rows]
    parameters = {
        "objective": "huber",
        # Huber's loss caps each step, so the cap must grow with the spread that there is to learn.
        "alpha": max(0.15, 0.3 * float(np.std(target))),
        "learning_rate": 0.2 if len(x) > 3000 else 0.1,
        "num_leaves": int(np.clip(len(x) // 60, 4, 31)),
        "min_data_in_leaf": int(np.clip(len(x) // 40, 3, 15)),
        "feature_fraction": 0.4,
        "lambda_l2": 3,
        "seed": seed,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "verbose": -1,
    }
    return lightgbm.train(parameters, lightgbm.Dataset(x, target, weight=weight), rounds)


def fit_members(
    x: np.ndarray, target: np.ndarray, weight: np.ndarray, fold: np.ndarray, seed: int
) -> list[lightgbm.Booster]:
    shown = [fold != k for k in range(FOLDS)]
    return [boost(x[r], target[r], seed + k, weight=weight[r]) for k, r in enumerate(shown)]


def add_trees(graph: bytes, members: list[lightgbm.Booster]) -> bytes:
    """Give a graph with input `x` a last output, `trees`, with one column for each member."""
    lists: dict[str, list[Any]] = defaultdict(list)

    def add(node: dict[str, Any], member: int) -> tuple[int, bool]:
        """Append a subtree, and return its number and whether it is a leaf."""
        if "leaf_value" in node:
            lists["leaf_targetids"].append(member)
            lists["leaf_weights"].append(node["leaf_value"])
            return len(lists["leaf_weights"]) - 1, True
        sides = {"true": add(node["left_child"], member), "false": add(node["right_child"], member)}
        for side, (number, is_leaf) in sides.items():
            lists[f"nodes_{side}nodeids"].append(number)
            lists[f"nodes_{side}leafs"].append(int(is_leaf))
        # Where a column had no gaps in training, LightGBM reads a gap as zero.
        gap_left = node["default_left"] if node["missing_type"] == "NaN" else node["threshold"] >= 0
        lists["nodes_missing_value_tracks_true"].append(int(gap_left))
        lists["nodes_featureids"].append(node["split_feature"])
        lists["nodes_splits"].append(np.clip(node["threshold"], -1e30, 1e30))
        return len(lists["nodes_splits"]) - 1, False

    for member, booster in enumerate(members):
        for tree in booster.dump_model()["tree_info"]:
            root = tree["tree_structure"]
            if "leaf_value" in root:
                split = {"split_feature": 0, "threshold": 0.0, "missing_type": "None"}
                root = split | {"left_child": root, "right_child": root}
            lists["tree_roots"].append(add(root, member)[0])

    tensors = {name: np.array(lists[name], np.float32) for name in ("nodes_splits", "leaf_weights")}
    tensors["nodes_modes"] = np.zeros(len(lists["nodes_splits"]), np.uint8)  # Left if at most.
    fields: dict[str, Any] = lists | {n: numpy_helper.from_array(t) for n, t in tensors.items()}
    node = helper.make_node(
        "TreeEnsemble", ["x"], ["trees"], domain="ai.onnx.ml", n_targets=len(members), **fields
    )
    model = onnx.load_from_string(graph)
    model.graph.node.append(node)
    output = helper.make_tensor_value_info("trees", onnx.TensorProto.FLOAT, [None, len(members)])
    model.graph.output.append(output)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 5))
    return model.SerializeToString()
