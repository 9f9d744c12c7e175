import assesspy
import numpy as np
import pytest

from comps.evaluation.metrics import Outcome, coverage_at, coverage_curve, score
from comps.evaluation.ratio_study import ratio_study


@pytest.mark.parametrize("tilt", [-0.15, 0, 0.1])
def test_the_ratio_study_agrees_with_assesspy(tilt):
    random = np.random.default_rng(0)
    price = random.lognormal(12, 0.6, 700)
    value = price * (price / 160_000) ** tilt * random.lognormal(0, 0.12, 700)
    study = ratio_study(value, price)
    for name in ("cod", "prd", "prb"):
        theirs = getattr(assesspy, name)(value.tolist(), price.tolist())
        assert study[name] == pytest.approx(theirs, rel=1e-6)
        assert study[f"{name}_passes"] == getattr(assesspy, f"{name}_met")(theirs)
        assert study[f"{name}_low"] < theirs < study[f"{name}_high"]
    low, high = assesspy.prb_ci(value.tolist(), price.tolist())
    assert (study["prb_low"], study["prb_high"]) == pytest.approx((low, high), abs=0.004)


def test_scores_of_a_case_worked_by_hand():
    value = np.array([105, 85, 130, np.nan])
    outcome = Outcome.of(value, low=value - 10, high=value + 20)
    scored = score(outcome, np.full(4, 100.0), np.zeros((4, 0), bool))
    names = ("hit_rate", "mape", "median_error", "within_10", "within_20", "range_coverage")
    assert [scored[n] for n in names] == pytest.approx([75, 50 / 3, 15, 100 / 3, 200 / 3, 200 / 3])


def test_coverage_is_the_most_that_can_be_valued_within_the_error():
    error = np.arange(100) / 100
    curve = coverage_curve(Outcome.of(100 + 100 * error, doubt=error), np.full(100, 100.0))
    assert [coverage_at(curve, mape) for mape in (0.1, 20.01, 60)] == [0, 41, 100]
