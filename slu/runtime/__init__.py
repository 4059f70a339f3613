"""Inference: from audio to a prediction.

Every stored model bundles this package and `serving` under a name of its own. Their imports are therefore relative,
they never import torch, and they run on Python 3.11, which small devices still ship.
"""
