"""Comparing a transducer's text with a grammar's words, whatever its case, accents, punctuation and number format."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..grammar.automaton import Words

SPOKEN_SYMBOLS = "%°&+=@$€£"
MINUS_SIGNS = "-\u2212\u2013"
MODIFIER_APOSTROPHE = "\u02bc"  # as in Ukrainian; Unicode classifies it as a letter
# A number with its sign and separators, a run of letters with its apostrophes and combining marks, or a symbol.
TERM = re.compile(
    rf"(?:(?<!\S)[{MINUS_SIGNS}]?\.?)?\d+(?:[.,]\d+)*|(?:[^\W\d_]|['\u2019\u0300-\u036f])+|[{SPOKEN_SYMBOLS}]"
)
MAX_CACHED_PHRASES = 200_000
MIN_JOINED_LETTERS, MAX_EXTRA_SPLITS = 5, 2  # for a phrase to match whatever its spaces


def fold_text(text: str) -> str:
    """Return the letters, digits and symbols of `text`, without case or accents."""
    decomposed_text = unicodedata.normalize("NFKD", text.casefold()).replace(MODIFIER_APOSTROPHE, "")
    return "".join(char for char in decomposed_text if char.isalnum() or char in SPOKEN_SYMBOLS)


def is_number(term: str) -> bool:
    return term[-1].isdigit()


class Term(NamedTuple):
    """A folded word or a number in digits, from the characters `start` to `end` of a text."""

    text: str
    start: int
    end: int


def split_terms(text: str) -> Iterator[Term]:
    for match in TERM.finditer(text):
        if folded := _fold_number(match[0]) if is_number(match[0]) else fold_text(match[0]):
            yield Term(folded, *match.span())


def _fold_number(number: str) -> str:
    """Return `number` with an ASCII sign, a point for each separator, and a zero before a leading point."""
    digits = number.lstrip(MINUS_SIGNS).replace(",", ".")
    return ("-" if number[0] in MINUS_SIGNS else "") + ("0" if digits[0] == "." else "") + digits


@lru_cache(MAX_CACHED_PHRASES)
def _split_phrase(phrase: str) -> Words:
    return tuple(term.text for term in split_terms(phrase))


@dataclass(frozen=True)
class Orthography:
    """How a grammar's words may be written.

    Each of `equivalents` lists phrases that mean the same, such as `25`, `twenty five`. The first is the canonical
    form. `optional_phrases` are the articles and fillers, which carry no meaning. `polarity_words`
    are negations and opposites, such as `on` and `off`, which are never a misspelling of another word. `negation_words`
    are those of them that negate or retract a sentence. `function_words` are the commonest in conversation. All
    three are folded.
    """

    equivalents: Sequence[Sequence[str]]
    optional_phrases: Sequence[str]
    polarity_words: Sequence[str]
    negation_words: Sequence[str] = ()
    function_words: Sequence[str] = ()

    def normalize(self, text: str) -> list[Term]:
        """Return the terms of `text`, with equivalents in canonical form and without optional phrases."""
        terms, normalized, index = list(split_terms(text)), [], 0
        texts = tuple(term.text for term in terms)
        while index < len(terms):
            end, canonical_terms = self._match_longest_phrase(texts, index)
            normalized += [Term(canonical, terms[index].start, terms[end - 1].end) for canonical in canonical_terms]
            index = end
        return normalized

    def has_same_numbers(self, text: str, words: Iterable[str]) -> bool:
        """Return whether `text` has the numbers of `words`. Digits may join them, as in `1967` for 19 and 67."""
        expected = (term.text for term in self.normalize(" ".join(words)) if is_number(term.text))
        for number, start, _ in (term for term in self.normalize(text) if is_number(term.text)):
            joined = next(expected, "")
            while text[start].isdigit() and len(joined) < len(number) and (part := next(expected, "")):
                joined += part
            if joined != number:
                return False
        return next(expected, None) is None

    def verbalize_term(self, term: str) -> Words:
        """Return the words that a grammar has for `term` if it is a number or a symbol, and otherwise `term` alone."""
        return self._spoken_forms.get(term, (term,))

    @cached_property
    def _spoken_forms(self) -> dict[str, Words]:
        return {
            phrase: tuple(spoken_phrase.split())
            for phrases in reversed(self.equivalents)
            if (spoken_phrase := next((phrase for phrase in phrases if phrase[:1].isalpha()), None))
            for phrase in phrases
            if not phrase[:1].isalpha()
        }

    def _match_longest_phrase(self, texts: Words, start: int) -> tuple[int, Words]:
        """Return the end and the canonical terms of the longest phrase at `start`, or else of the term itself."""
        for end in range(min(len(texts), start + self._max_phrase_length + MAX_EXTRA_SPLITS), start, -1):
            phrase = texts[start:end]
            canonical = self._canonical_forms.get(phrase, self._canonical_forms_by_letters.get("".join(phrase)))
            if canonical is not None:
                return end, canonical
        return start + 1, texts[start : start + 1]

    @cached_property
    def _canonical_forms_by_letters(self) -> dict[str, Words]:
        """The names among the phrases, without spaces: `shao mee` may be written `shaomee`, or split elsewhere."""
        return {
            letters: canonical
            for terms, canonical in reversed(self._canonical_forms.items())
            if canonical and not is_number(canonical[0]) and len(letters := "".join(terms)) >= MIN_JOINED_LETTERS
        }

    @cached_property
    def _canonical_forms(self) -> dict[Words, Words]:
        """The canonical terms of each phrase. Earlier classes take precedence, also inside a later class's phrases."""
        forms: dict[Words, Words] = {}
        for phrases in self.equivalents:
            terms = _split_phrase(phrases[0])
            canonical = forms.get(terms) or tuple(part for term in terms for part in forms.get((term,), (term,)))
            for phrase in phrases:
                forms.setdefault(_split_phrase(phrase), canonical)
        optional_terms = set(map(_split_phrase, self.optional_phrases))
        forms = {terms: terms for terms in optional_terms} | forms
        return {terms: () if canonical in optional_terms else canonical for terms, canonical in forms.items()}

    @cached_property
    def _max_phrase_length(self) -> int:
        return max(map(len, self._canonical_forms), default=1)
