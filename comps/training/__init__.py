"""Fits the model with torch and LightGBM, and exports it. Answering never imports this."""
