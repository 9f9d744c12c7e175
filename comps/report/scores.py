"""How an evaluation's scores are headed and rounded, for the terminal and the page alike."""

from comps.evaluation.ratio_study import PASS_BANDS

COLUMNS = {
    "sales": ("sales", ",d"),
    "hit_rate": ("valued", ".1f"),
    "mape": ("MAPE", ".2f"),
    "median_error": ("median", ".2f"),
    "mean_log_error": ("log error", ".4f"),
    "within_10": ("in 10%", ".1f"),
    "within_20": ("in 20%", ".1f"),
    "range_coverage": ("in range", ".1f"),
    "range_width": ("width", ".1f"),
    "pair_auc": ("pair AUC", ".3f"),
    "coverage_at_mape": ("coverage", ".1f"),
    "median_ratio": ("median ratio", ".3f"),
    "cod": ("COD", ".1f"),
    "prd": ("PRD", ".3f"),
    "prb": ("PRB", "+.3f"),
}
ACCURACY = [name for name in COLUMNS if name not in ("sales", *PASS_BANDS)]
BRIEF = ["sales", "hit_rate", "mape", "median_error", "range_coverage", "pair_auc", *PASS_BANDS]
BANDS = ", ".join(f"{COLUMNS[n][0]} {low:g} to {high:g}" for n, (low, high) in PASS_BANDS.items())
