"""N-best rescoring with Whisper's attention decoder, in one teacher-forced pass over a prefix tree of the hypotheses.

The decoder's vocabulary has no digits, and punctuation counts only at the end. So a hypothesis competes with other
words, and not with other ways to write the same words.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..onnx_model import OnnxModel
from ..types import Floats

# The vocabulary starts with these tokens, and those of words follow.
PROMPT = (0, 1, 2, 3)
FULL_STOP, QUESTION_MARK, EXCLAMATION_MARK, END_OF_TEXT, COMMA, FIRST_WORD_TOKEN = range(4, 10)


@dataclass(frozen=True)
class RescorerVocabulary:
    """Each word's `tokens`, at the start of a sentence and inside it, and each token's variants in other `cases`.

    A word's score offset is the penalty that it gets even when it is spoken clearly, as an invented name does.
    """

    tokens: Mapping[str, Sequence[Sequence[int]]]
    cases: Sequence[Sequence[int]]
    word_score_offsets: Mapping[str, float]


@dataclass(frozen=True)
class RescorerScore:
    """In nats. A penalty is the loss against the decoder's top token: one for each word, then one for the ending."""

    log_probability: float
    word_penalties: Sequence[float]


class AttentionRescorer:
    def __init__(self, graph: bytes, vocabulary: RescorerVocabulary) -> None:
        self._decoder, self._vocabulary, self._cases = OnnxModel(graph), vocabulary, np.array(vocabulary.cases)

    def score_sentences(self, features: Floats, sentences: Sequence[Sequence[str]]) -> list[RescorerScore]:
        """Score each of `sentences` against the encoder's `features` (frames, channels)."""
        vocabulary = self._vocabulary
        tokenized = [[vocabulary.tokens[word][index > 0] for index, word in enumerate(words)] for words in sentences]
        tokens, ancestors, paths = _build_prefix_tree(
            [[*PROMPT, *(token for word in words for token in word), FULL_STOP] for words in tokenized]
        )
        outputs = self._decoder(features, tokens, ancestors)
        # For the position after each node: the grammar's logits, and the log-sum and maximum over all word tokens.
        logits, log_sums, top_logits = outputs["logits"], outputs["total"], outputs["favourite"]
        scores = []
        for words, word_tokens, path in zip(sentences, tokenized, paths, strict=True):
            *contexts, last_word, full_stop = path[len(PROMPT) - 1 :]
            targets = self._cases[tokens[path[len(PROMPT) : -1]]]
            target_logits = logits[np.array(contexts, int)[:, None], targets].max(1)
            token_losses = iter((top_logits[contexts] - target_logits).tolist())
            penalties = [max([0.0, *(next(token_losses) for _ in word)]) for word in word_tokens]
            offsets = [
                min(penalty, vocabulary.word_score_offsets.get(word, 0.0))
                for word, penalty in zip(words, penalties, strict=True)
            ]
            # The log-odds that the speech continues: in place of a closing mark, and after one.
            closing = np.logaddexp.reduce(logits[last_word, FULL_STOP:COMMA])
            continuations = [
                float(np.logaddexp(log_sums[last_word], logits[last_word, COMMA]) - closing),
                float(log_sums[full_stop] - logits[full_stop, END_OF_TEXT]),
            ]
            log_probability = (
                np.minimum(target_logits - log_sums[contexts], 0).sum()
                + sum(offsets)
                - np.logaddexp(0, continuations).sum()
            )
            penalties = [penalty - offset for penalty, offset in zip(penalties, offsets, strict=True)]
            scores.append(RescorerScore(float(log_probability), [*penalties, max(0.0, *continuations)]))
        return scores


def _build_prefix_tree(sequences: Sequence[Sequence[int]]) -> tuple[np.ndarray, Floats, list[list[int]]]:
    """Return each node's token (n,), the ancestor mask (n, n), and the nodes of each of `sequences`."""
    nodes: dict[tuple[int, int], int] = {}  # by parent and token
    paths = []
    for sequence in sequences:
        path = [-1]
        for token in sequence:
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
        paths.append(path[1:])
    ancestors = np.eye(len(nodes), dtype=np.float32)
    for (parent, _), node in list(nodes.items())[1:]:
        ancestors[node] += ancestors[parent]
    return np.array([token for _, token in nodes], np.int64), ancestors, paths
