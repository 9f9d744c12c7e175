"""Finds each subject's candidates: FAISS proposes them, and DuckDB decides which are eligible."""
