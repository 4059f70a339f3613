"""Finding the numbers, symbols, acronyms and names whose pronunciation a grammar's author should check."""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

import home_assistant_intents

from slu.grammar.loading import RESOURCE_DIRECTORY, Grammar
from slu.grammar.pronunciation import get_espeak_language, phonemize_word
from slu.grammar.spoken_forms import get_written_spellings
from slu.runtime.decoding.spelling import SPOKEN_SYMBOLS, fold_text
from slu.runtime.grammar.normalization import find_numbers, get_base_language, verbalize_text

# Surprisal in nats per letter. The known words of a language have a median of about 2, and 99% are under about 3.
MIN_NAME_SURPRISAL, MIN_WORD_SURPRISAL = 3.2, 4.0
MAX_UNFILTERED_NAMES = 10  # Up to this many unknown capitalized words are all unusual, whatever their spelling.
CAPITALIZED_NOUN_LANGUAGES = ("de", "lb")
NGRAM_ORDER, ALPHABET_SIZE = 3, 40
PLAIN_INTEGER = re.compile(r"0|[1-9]\d{0,2}")


class Pronunciation(NamedTuple):
    """`words` is empty if they are the `written` form, and `phonemes` if the words are ordinary."""

    written: str
    words: str = ""
    phonemes: str = ""

    def __str__(self) -> str:
        return f"{self.written}: {self.words}{' ' if self.words and self.phonemes else ''}" + (
            f"/{self.phonemes}/" if self.phonemes else ""
        )


class SpellingModel:
    """A letter trigram model of `words`, with Witten-Bell interpolation (Witten and Bell, 1991)."""

    def __init__(self, words: Collection[str]) -> None:
        self.words = words
        self._counts: dict[str, Counter[str]] = {}
        for word in words:
            for history, letter in _generate_ngrams(word):
                for start in range(NGRAM_ORDER):
                    self._counts.setdefault(history[start:], Counter())[letter] += 1

    def compute_surprisal(self, word: str) -> float:
        """Return the mean negative log-probability of the letters and the end of the folded `word`, in nats."""
        total = 0.0
        for history, letter in _generate_ngrams(word):
            probability = 1 / ALPHABET_SIZE
            for start in reversed(range(NGRAM_ORDER)):
                if counts := self._counts.get(history[start:]):
                    probability = (counts[letter] + len(counts) * probability) / (counts.total() + len(counts))
            total -= math.log(probability)
        return total / (len(word) + 1)


def list_pronunciations(grammar: Grammar) -> list[Pronunciation]:
    """Return how the lexicon's entries, unusual names, acronyms, symbols and numbers are spoken, in that order."""
    language, voice = grammar.language, get_espeak_language(grammar.language)

    def phonemize_text(text: str) -> str:
        return " ".join("".join(phonemize_word(word, voice)) for word in text.split())

    entries = [
        Pronunciation(written, spoken, phonemize_text(" ".join(verbalize_text(spoken, language))))
        for written, spoken_forms in grammar.lexicon.items()
        for spoken in spoken_forms
    ]
    tokens = _list_written_tokens(grammar)
    written_words = {word.lower() for token in tokens for word in verbalize_text(token, language)}
    lexicon_words = {word.lower() for written in grammar.lexicon for word in verbalize_text(written, language)}
    spellings = {
        word: text for word, text in get_written_spellings(grammar).items() if word in written_words - lexicon_words
    }
    names = _find_unusual_names([text for text in spellings.values() if not _is_code(text)], language)
    for text in [*names, *sorted(filter(_is_code, spellings.values()))]:
        word = text.lower()
        entries.append(Pronunciation(text, "", phonemize_text(grammar.all_spellings.get(word, text))))
    entries += [
        Pronunciation(token, " ".join(verbalize_text(token, language)))
        for token in tokens
        if find_numbers(token, language)
    ]
    return entries


def _list_written_tokens(grammar: Grammar) -> list[str]:
    """Return the distinct tokens of the templates and list values, without the numbers of ranges."""
    automaton = grammar.dynamic.build_outline()
    tokens: dict[str, None] = {}
    for arcs in automaton.arcs:
        for arc in arcs:
            # A range's text is its value, which a multiplier only scales.
            value = automaton.values.get(arc.target)
            if not (isinstance(value, int | float) and re.fullmatch(r"-?\d+(\.\d)?", arc.output_text)):
                tokens |= dict.fromkeys(arc.output_text.split())
    return sorted(tokens, key=lambda token: (bool(PLAIN_INTEGER.fullmatch(token)), len(token), token))


def _is_code(word: str) -> bool:
    """Return whether `word` is an acronym, a capital letter or a symbol, or has a digit."""
    return (word.isupper() and word != "I") or any(char.isnumeric() or char in SPOKEN_SYMBOLS for char in word)


def _find_unusual_names(words: Collection[str], language: str) -> list[str]:
    """Return those of `words` that `language` does not have and would not spell so, the least likely first."""
    model = _load_spelling_model(language)
    unknown_words = [word for word in words if (folded := fold_text(word)) and folded not in model.words]
    names = {word for word in unknown_words if not word.islower()}
    has_few_names = len(names) <= MAX_UNFILTERED_NAMES and get_base_language(language) not in CAPITALIZED_NOUN_LANGUAGES
    if not model.words:
        return sorted(names)
    name_threshold = 0 if has_few_names else MIN_NAME_SURPRISAL
    surprisals = {word: model.compute_surprisal(fold_text(word)) for word in unknown_words}
    return [
        word
        for word in sorted(surprisals, key=lambda word: (-surprisals[word], word))
        if surprisals[word] >= (name_threshold if word in names else MIN_WORD_SURPRISAL)
    ]


@cache
def _load_spelling_model(language: str) -> SpellingModel:
    """Return a model of the words of Home Assistant's sentences and responses. It is empty if those lack `language`."""
    base_language = get_base_language(language)
    document = home_assistant_intents.get_intents(language) or home_assistant_intents.get_intents(base_language)
    text = json.dumps(document, ensure_ascii=False).replace("\\n", " ") if document else ""
    if base_language == "en":
        text += "".join(path.read_text(encoding="utf-8") for path in sorted(RESOURCE_DIRECTORY.glob("*.*")))
    return SpellingModel(set(map(fold_text, set(re.findall(r"[^\W\d_]+", text)))))


def _generate_ngrams(word: str) -> Iterator[tuple[str, str]]:
    """Yield each letter of `word`, and then its end, with the `NGRAM_ORDER` - 1 characters before it."""
    padded = "^" * (NGRAM_ORDER - 1) + word + "$"
    for index in range(NGRAM_ORDER - 1, len(padded)):
        yield padded[index - NGRAM_ORDER + 1 : index], padded[index]
