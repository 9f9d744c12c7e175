"""An index on disk: immutable models, builds and results, each published by one rename."""
