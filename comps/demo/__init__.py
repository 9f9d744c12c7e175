"""A generated town, for trying comps without data and for testing it."""
