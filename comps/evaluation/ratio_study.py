"""The IAAO ratio study: level, uniformity and vertical equity of values against prices."""

import numpy as np

# The usual pass bands for homes. A COD under 5 fails because it suggests that prices were seen.
PASS_BANDS = {
    "median_ratio": (0.90, 1.10),
    "cod": (5.0, 15.0),
    "prd": (0.98, 1.03),
    "prb": (-0.05, 0.05),
}

_FEWEST_SALES = 5
_RESAMPLES = 400
_FEWEST_RESAMPLES = 100
_RESAMPLED_SALES = 2_000_000


def ratio_statistics(value: np.ndarray, price: np.ndarray) -> dict[str, np.ndarray]:
    """The four statistics along the last axis."""
    ratio = value / price
    median = np.median(ratio, axis=-1, keepdims=True)
    deviation = ratio / median - 1
    doublings = np.log2((value / median + price) / 2)
    doublings -= doublings.mean(axis=-1, keepdims=True)
    return {
        "median_ratio": median[..., 0],
        "cod": 100 * np.abs(deviation).mean(axis=-1),
        "prd": ratio.mean(axis=-1) * price.sum(axis=-1) / value.sum(axis=-1),
        "prb": (doublings * deviation).sum(axis=-1) / ((doublings**2).sum(axis=-1) + 1e-12),
    }


def ratio_study(
    value: np.ndarray, price: np.ndarray, seed: int = 0
) -> dict[str, float | bool | None]:
    """Each statistic, its 95% bootstrap interval, and whether it lies in its band.

    All are None for fewer than five sales.
    """
    count, suffixes = len(value), ("", "_low", "_high", "_passes")
    if count < _FEWEST_SALES:
        return {name + suffix: None for name in PASS_BANDS for suffix in suffixes}
    random = np.random.default_rng(seed)
    resamples = int(np.clip(_RESAMPLED_SALES // count, _FEWEST_RESAMPLES, _RESAMPLES))
    draws = (random.integers(count, size=(20, count)) for _ in range(resamples // 20))
    resampled = [ratio_statistics(value[rows], price[rows]) for rows in draws]
    study: dict[str, float | bool | None] = {}
    for name, statistic in ratio_statistics(value, price).items():
        low, high = np.quantile([block[name] for block in resampled], [0.025, 0.975]).tolist()
        least, most = PASS_BANDS[name]
        figures = (float(statistic), low, high, bool(least <= statistic <= most))
        study |= {name + suffix: figure for suffix, figure in zip(suffixes, figures, strict=True)}
    return study
