"""Scoring exported models, calibrating them and comparing them."""
