"""Segmentation and endpointing of an audio stream."""
