"""Asking whisper's own decoder how well each reading fits the audio, all in one teacher-forced pass.

The decoder's vocabulary has no digits, and punctuation only counts at the end. So a reading competes with other
words alone, and not with other ways to write the same ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .graph import Floats, Graph

# The vocabulary starts with these tokens. Those of words follow.
PROMPT = (0, 1, 2, 3)
FULL_STOP, QUESTION_MARK, EXCLAMATION_MARK, END_OF_TEXT, COMMA, FIRST_WORD = range(4, 10)


@dataclass(frozen=True)
class Spelling:
    """Each word's `tokens`, at the start of a sentence and inside it, and each token's forms in other `cases`.

    A word's allowance is the doubt that it meets even when it is said clearly, as an invented name does.
    """

    tokens: Mapping[str, Sequence[Sequence[int]]]
    cases: Sequence[Sequence[int]]
    allowances: Mapping[str, float]


@dataclass(frozen=True)
class Verdict:
    """In nats. A doubt is the loss against the decoder's own favourite: one for each word, then for the ending."""

    log_probability: float
    doubts: Sequence[float]


class Verifier:
    def __init__(self, decoder: bytes, spelling: Spelling) -> None:
        self._graph, self._spelling, self._cases = Graph(decoder), spelling, np.array(spelling.cases)

    def __call__(self, features: Floats, readings: Sequence[Sequence[str]]) -> list[Verdict]:
        spelt = [[self._spelling.tokens[word][place > 0] for place, word in enumerate(words)] for words in readings]
        tokens, ancestors, paths = _tree(
            [[*PROMPT, *(one for word in words for one in word), FULL_STOP] for words in spelt]
        )
        outputs = self._graph(features, tokens, ancestors)
        logits, total, favourite = outputs["logits"], outputs["total"], outputs["favourite"]
        verdicts = []
        for words, word_tokens, path in zip(readings, spelt, paths, strict=True):
            *before, last, stop = path[len(PROMPT) - 1 :]
            chosen = logits[np.array(before, int)[:, None], self._cases[tokens[path[len(PROMPT) : -1]]]].max(1)
            losses = iter((favourite[before] - chosen).tolist())
            doubts = [max([0.0, *(next(losses) for _ in theirs)]) for theirs in word_tokens]
            allowed = [
                min(doubt, self._spelling.allowances.get(word, 0.0)) for word, doubt in zip(words, doubts, strict=True)
            ]
            # The log-odds that more was said: in place of a closing mark, and after one.
            going_on = np.logaddexp(total[last], logits[last, COMMA]) - np.logaddexp.reduce(
                logits[last, FULL_STOP:COMMA]
            )
            endings = [float(going_on), float(total[stop] - logits[stop, END_OF_TEXT])]
            log_probability = (
                np.minimum(chosen - total[before], 0).sum() + sum(allowed) - np.logaddexp(0, endings).sum()
            )
            doubts = [doubt - allowance for doubt, allowance in zip(doubts, allowed, strict=True)]
            verdicts.append(Verdict(float(log_probability), [*doubts, max(0.0, *endings)]))
        return verdicts


def _tree(sentences: Sequence[Sequence[int]]) -> tuple[np.ndarray, Floats, list[list[int]]]:
    """Share equal beginnings. Returns the tokens (n,), each one's ancestors (n, n), and each sentence's places."""
    places: dict[tuple[int, int], int] = {}
    paths = []
    for sentence in sentences:
        path = [-1]
        for token in sentence:
            path.append(places.setdefault((path[-1], token), len(places)))
        paths.append(path[1:])
    ancestors = np.eye(len(places), dtype=np.float32)
    for (parent, _), place in list(places.items())[1:]:
        ancestors[place] += ancestors[parent]
    return np.array([token for _, token in places], np.int64), ancestors, paths
