"""The source method's baseline: a classifier of pairs that sees tabular differences alone."""

from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from comps.model.tower import Tower
from comps.settings import Settings
from comps.training.source.ensemble import forest, has_both_kinds, training_pairs
from comps.training.source.examples import PLACE_AND_TIME
from comps.valuation.pool import Pool

_MOST_NEIGHBOUR_PAIRS = 10_000  # k-NN compares every scored pair with every one of these.


class PairBaseline:
    """Trained on the same pairs as the ensemble, those that it keeps for validation included."""

    def __init__(self, kind: str, tower: Tower, pool: Pool, settings: Settings) -> None:
        _, _, examples, similar = training_pairs(tower, pool, settings)
        self.colours = PLACE_AND_TIME + np.arange(tower.colours)
        differences = np.delete(examples.differences, self.colours, axis=1)
        self.classifier: Any = {
            "extra-trees": forest(ExtraTreesClassifier, settings.seed),
            "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
            "knn": make_pipeline(StandardScaler(), KNeighborsClassifier(50, algorithm="brute")),
            "svm": make_pipeline(
                StandardScaler(), CalibratedClassifierCV(LinearSVC(dual=False), cv=3)
            ),
        }[kind]
        if not has_both_kinds(similar):
            self.classifier, differences, similar = (
                DummyClassifier(),
                np.zeros((2, 1)),
                np.arange(2),
            )
        step = len(similar) // _MOST_NEIGHBOUR_PAIRS + 1 if kind == "knn" else 1
        self.classifier.fit(differences[::step], similar[::step])

    def similarity(self, differences: np.ndarray) -> np.ndarray:
        if not len(differences):
            return np.zeros(0)
        return self.classifier.predict_proba(np.delete(differences, self.colours, axis=1))[
            :, 1
        ].round(6)
