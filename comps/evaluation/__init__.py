"""Judges comps and its baselines on held-out sales, and searches for better settings."""
