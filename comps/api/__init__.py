"""What users call. The package's top level re-exports it, and the command line wraps it."""
