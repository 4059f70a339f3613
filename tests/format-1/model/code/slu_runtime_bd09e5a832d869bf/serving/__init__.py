"""Prediction from a stored model.

Every stored model carries a copy of this package under a name of its own, with the three modules
that it imports. Imports here are therefore relative, and never reach torch.
"""
