"""Overhead imagery to chips, and chips to embeddings. Imports no torch."""
