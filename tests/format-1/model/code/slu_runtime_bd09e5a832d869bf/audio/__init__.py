"""Waveforms: decoding, trimming, mixing and effects."""
