"""Deterministic digests, and random generators seeded by them."""

import hashlib
import json

import numpy as np

DIGEST_LENGTH = 16  # hexadecimal digits


def compute_digest(*parts: object) -> str:
    """Return a short hash of bytes and JSON-serializable values that is the same in every process."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part if isinstance(part, bytes) else json.dumps(part, default=repr).encode())
    return hasher.hexdigest()[:DIGEST_LENGTH]


def create_rng(*parts: object) -> np.random.Generator:
    """Return a generator whose seed depends only on `parts`, and so not on any earlier draw."""
    return np.random.default_rng(int(compute_digest(*parts), 16))
