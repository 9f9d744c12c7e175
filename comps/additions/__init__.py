"""Finds and outlines additions in aerial imagery. It meets valuation only in a table."""
