"""Lattices with given scores, for testing the transducer's search without the pretrained model."""

from types import SimpleNamespace

import numpy as np
from scipy.special import log_softmax

from slu.runtime.decoding.transducer import Distribution, Lattice, TokenSequence, build_token_trie

ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789"


class ScriptedLattice(Lattice):
    """`get_scores` gives the token and duration log-probabilities from the tokens so far and the frame."""

    def __init__(self, tokens, frame_count, get_scores):
        self.transducer = SimpleNamespace(tokens=tokens, blank=len(tokens) - 1, token_trie=build_token_trie(tokens))
        self.frames, self.root, self._sequences = range(frame_count), TokenSequence(-1, None), {}
        self.get_scores = get_scores

    def get_distributions(self, sequences, frame):
        return [Distribution(*self.get_scores(sequence.to_list(), frame)) for sequence in sequences]


def build_text_lattice(text, margin=8.0, rivals=None):
    """Return a lattice that writes `text` with one item to a frame, and in which any other token costs `margin` nats.

    `rivals` maps an item to another token, and to the lower cost of that token in its place.
    """
    rivals = rivals or {}
    tokens = [*sorted({*text, *ALPHABET, *(token for token, _ in rivals.values())}), ""]

    def get_scores(sequence, frame):
        scores = margin * (np.array(tokens) == text[frame])
        if text[frame] in rivals:
            token, cost = rivals[text[frame]]
            scores[tokens.index(token)] = margin - cost
        return log_softmax(scores), [-99.0, 0.0]

    return ScriptedLattice(tokens, len(text), get_scores)
