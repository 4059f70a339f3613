"""Matplotlib figures from prediction tables."""
