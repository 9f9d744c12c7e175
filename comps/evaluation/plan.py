"""How an evaluation is to be run, and which sales that holds out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from comps.errors import CompsError

SPLITS = ("auto", "time", "region", "rolling", "location", "given")
BASELINES = ("extra-trees", "logistic", "knn", "svm")


@dataclass(frozen=True)
class Plan:
    """`split` is one of SPLITS. auto means given if there is a file, else time, else location.

    `region` names a column; without it, regions are H3 cells about 20 km across. `by` names more
    columns to break the figures down by. `split_file` is a path or frame of `sale_id`, `split`.
    """

    split: str = "auto"
    test_share: float = 0.2
    split_file: Any = None
    step_days: int = 30
    region: str | None = None
    by: Sequence[str] = ()
    later_sales: bool = False
    at_mape: float = 20.0
    baseline: str = "extra-trees"
    lightgbm_trials: int = 12

    def __post_init__(self) -> None:
        for wrong, message in (
            (self.split not in SPLITS, f"split must be one of {', '.join(SPLITS)}."),
            (self.baseline not in BASELINES, f"baseline must be one of {', '.join(BASELINES)}."),
            (not 0.01 <= self.test_share <= 0.8, "--test-share must be from 0.01 to 0.8."),
            (min(self.step_days, self.lightgbm_trials) < 1, "Steps and trials must be at least 1."),
            (not self.at_mape > 0, "--at-mape is a percentage above zero."),
            (
                self.split == "given" and self.split_file is None,
                "--split given needs --split-file.",
            ),
            (
                self.split_file is not None and self.split not in ("auto", "given"),
                f"Give either --split {self.split} or --split-file.",
            ),
        ):
            if wrong:
                raise CompsError(message)
