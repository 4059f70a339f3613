"""Finding a wake word in the free transcript. The command is then searched for in the frames that follow it."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from ..errors import UserError
from .spelling import Orthography, Term, split_terms

SENTENCE_ENDS = frozenset(".?!")
MAX_WAKE_WORD_TERMS = 6
MAX_EXTRA_TERMS = 2  # The transducer may write one unusual word as several.


class WakeWordMatcher:
    """Matches `text` at the start of a sentence, in any spelling that shares `min_similarity` of its letters."""

    def __init__(self, text: str, orthography: Orthography, min_similarity: float) -> None:
        self._terms = [term.text for term in split_terms(text)]
        if not 0 < len(self._terms) <= MAX_WAKE_WORD_TERMS:
            raise UserError(f"the wake word must have 1 to {MAX_WAKE_WORD_TERMS} words, not {text[:80]!r}")
        self._orthography, self._min_similarity = orthography, min_similarity
        self._canonical_terms = [term.text for term in orthography.normalize(text)]
        self._forbidden_terms = set(orthography.polarity_words) - set(self._terms)

    def find_end(self, transcript: str) -> int | None:
        """Return the index in `transcript` after the closest match, or after the first of several equally close."""
        terms = list(split_terms(transcript))
        matches = [
            (self._compute_similarity(transcript, terms[start:end]), -terms[end - 1].end)
            for start in self._generate_starts(transcript, terms)
            for end in range(start + 1, min(start + len(self._terms) + MAX_EXTRA_TERMS, len(terms)) + 1)
        ]
        similarity, negated_end = max(matches, default=(0.0, 0))
        return -negated_end if similarity >= self._min_similarity else None

    def _generate_starts(self, transcript: str, terms: Sequence[Term]) -> Iterator[int]:
        """Yield the indices of the terms that only fillers precede in their sentence."""
        sentence_start = 0
        for index, term in enumerate(terms):
            if index and SENTENCE_ENDS.intersection(transcript[terms[index - 1].end : term.start]):
                sentence_start = term.start
            if not self._orthography.normalize(transcript[sentence_start : term.start]):
                yield index

    def _compute_similarity(self, transcript: str, terms: Sequence[Term]) -> float:
        texts = [term.text for term in terms]
        if self._forbidden_terms.intersection(texts):
            return 0.0
        similarity = SequenceMatcher(None, "".join(self._terms), "".join(texts), autojunk=False).ratio()
        canonical_terms = [
            term.text for term in self._orthography.normalize(transcript[terms[0].start : terms[-1].end])
        ]
        is_equivalent = bool(canonical_terms) and canonical_terms == self._canonical_terms
        return max(similarity, self._min_similarity) if is_equivalent else similarity
