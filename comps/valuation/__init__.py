"""Subjects to comparables, adjustments, values and ranges. Imports neither torch nor polars."""
