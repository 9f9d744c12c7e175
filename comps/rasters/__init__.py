"""Georeferenced imagery, read as one mosaic. Valuation and addition detection both use it."""
