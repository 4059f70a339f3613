"""The other ways in which a transducer may write a grammar's words: digits, ordinals, letter names and symbols."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import product

from ..decoding.spelling import Orthography, fold_text, is_number
from . import vocabulary
from .automaton import Automaton
from .function_words import FUNCTION_WORDS
from .normalization import (
    find_numbers,
    get_base_language,
    normalize_words,
    verbalize_number,
    verbalize_ordinal,
    verbalize_text,
)

MAX_COMMON_NUMBER, MAX_ORDINAL = 100, 31  # These are listed even if the grammar lacks them, to tell them from its own.
MAX_ACRONYM_LETTERS = 5
MAX_CACHED_TEXTS = 50_000
DIGIT = re.compile(r"\d")

Phrases = tuple[str, ...]  # one class of `Orthography.equivalents`


def create_orthography(language: str, fillers: Iterable[str], lexicon: Mapping[str, Sequence[str]]) -> Orthography:
    """Return the part of an orthography that does not depend on a grammar's words."""
    base_language = get_base_language(language)
    negations = vocabulary.NEGATION_WORDS.get(base_language, "").split()
    opposites = vocabulary.OPPOSITE_WORDS.get(base_language, "").split()
    numbers = [_list_number_phrases(str(number), language) for number in range(MAX_COMMON_NUMBER + 1)]
    symbol_texts = [
        f"%, {vocabulary.PERCENT_WORDS.get(base_language, '%')}",
        *vocabulary.OTHER_EQUIVALENTS.get(base_language, []),
    ]
    digit_writer = Orthography(numbers, (), ())
    classes = [
        *numbers,
        *(text.split(", ") for text in symbol_texts),
        *(_list_lexicon_phrases([written, *spoken], digit_writer, language) for written, spoken in lexicon.items()),
    ]
    return Orthography(
        [list(phrases) for phrases in classes],
        sorted({text.lower() for text in (*fillers, *vocabulary.INTERJECTIONS)}),
        [fold_text(word) for word in (*negations, *opposites)],
        [fold_text(word) for word in negations],
        [fold_text(word) for word in FUNCTION_WORDS.get(base_language, "").split()],
    )


def extend_orthography(orthography: Orthography, automaton: Automaton, language: str) -> Orthography:
    """Return `orthography` with the equivalents of the numbers, ordinals and letters in `automaton`.

    If it has all of them already, return the same object.
    """
    words = {arc.input_label for arcs in automaton.arcs for arc in arcs}
    texts = {arc.output_text for arcs in automaton.arcs for arc in arcs}
    classes = {phrases for text in texts for phrases in _find_text_classes(text, language)}
    classes.update(_generate_ordinal_classes(words, language))
    if not (new_classes := classes.difference(map(tuple, orthography.equivalents))):
        return orthography
    # The first class that has a phrase defines its canonical form, so numbers precede the names that contain them.
    ordered_classes = sorted(new_classes, key=lambda phrases: (" " in phrases[0], phrases))
    return replace(orthography, equivalents=[*orthography.equivalents, *map(list, ordered_classes)])


def _list_lexicon_phrases(texts: Sequence[str], digit_writer: Orthography, language: str) -> Phrases:
    """Return each of `texts` as written, as the automaton's words, and with its number words in digits."""
    phrases = []
    for text in texts:
        spoken_text = " ".join(normalize_words(text, language))
        terms = [term.text for term in digit_writer.normalize(spoken_text)]
        phrases += [text.lower(), spoken_text, *([" ".join(terms)] if any(map(is_number, terms)) else [])]
    return tuple(dict.fromkeys(phrases))


@lru_cache(MAX_CACHED_TEXTS)
def _list_number_phrases(number: str, language: str) -> Phrases:
    base_language = get_base_language(language)
    phrases = [number, *(" ".join(words).lower() for words in verbalize_number(number, language))]
    if "." not in number:
        phrases += [f"{int(number):,}", f"{int(number):_}".replace("_", " ")]
    if base_language == "en" and number.endswith(".5"):
        phrases.append(f"{number.removesuffix('.5')} and a half")
    return tuple(dict.fromkeys([*phrases, *vocabulary.EXTRA_NUMBER_WORDS.get((base_language, number), [])]))


@lru_cache(MAX_CACHED_TEXTS)
def _find_text_classes(text: str, language: str) -> list[Phrases]:
    """Return the classes for the written `text` of a template's token or of a list's value."""
    classes = [_list_number_phrases(number, language) for number in find_numbers(text, language)]
    tokens = text.split()
    for index, token in enumerate(tokens):
        classes += _find_token_classes(token, language)
        if len(tokens) > 1 and (readings := _list_identifier_readings(token, language)):
            # With its neighbor, so that the letter A is not an article, and `two fourteen` elsewhere is not 214.
            neighbor = tokens[index - 1 if index else 1]
            neighbor_forms = neighbor.lower(), " ".join(normalize_words(neighbor, language))
            pairs = product(neighbor_forms, readings) if index else product(readings, neighbor_forms)
            classes.append(tuple(dict.fromkeys(" ".join(pair).strip() for pair in pairs)))
    return classes


@lru_cache(MAX_CACHED_TEXTS)
def _find_token_classes(token: str, language: str) -> list[Phrases]:
    """Return a class for each acronym (`TV`, `A/C`) and each word with digits (`PS5`, `2nd`) in `token`."""
    classes = []
    is_plain = token.isalpha() and not token.isupper()
    for written in () if is_plain else verbalize_text(token, language):
        word = written.lower()
        if DIGIT.search(word) and any(map(str.isalpha, word)):
            classes.append(_list_alphanumeric_phrases(word, language))
        elif 1 < len(word) <= MAX_ACRONYM_LETTERS and word.isalpha() and written.isupper():
            classes.append(tuple(dict.fromkeys([word, " ".join(word), _spell_letters(word, language)])))
    return classes


def _list_alphanumeric_phrases(word: str, language: str) -> Phrases:
    parts = re.findall(r"\d+|\D+", word)
    if len(parts) == 2 and parts[0].isdecimal() and len(parts[0]) <= 3:
        ordinals = _list_ordinal_phrases(int(parts[0]), language)
        if word in ordinals:
            return (*(text for text in ordinals if not DIGIT.search(text)), word)
    spoken_text = " ".join(normalize_words(" ".join(parts), language))
    return " ".join(parts), word, spoken_text


@lru_cache(MAX_CACHED_TEXTS)
def _list_identifier_readings(token: str, language: str) -> list[str]:
    """Return the ways to say a capital letter or a number of 3 or 4 digits in a name, the written form first."""
    if len(token) == 1 and token.isupper():
        return [token.lower(), _spell_letters(token.lower(), language)]
    if not re.fullmatch(r"[1-9][0-9]{2,3}", token):
        return []
    groupings = [token, " ".join(token), *([] if token.endswith("00") else [f"{token[:-2]} {token[-2:]}"])]
    readings = [" ".join(normalize_words(grouping, language)) for grouping in groupings]
    if get_base_language(language) == "en":
        readings += [reading.replace("zero", name) for name in ("oh", "o") for reading in readings]
    return list(dict.fromkeys([token, *readings]))


def _spell_letters(letters: str, language: str) -> str:
    names = vocabulary.ENGLISH_LETTER_NAMES if get_base_language(language) == "en" else {}
    return " ".join(names.get(letter, letter) for letter in letters)


@cache
def _list_ordinal_phrases(number: int, language: str) -> Phrases:
    return tuple(dict.fromkeys(text.lower() for text in verbalize_ordinal(number, language)))


def _generate_ordinal_classes(words: Collection[str], language: str) -> Iterator[Phrases]:
    """Equate ordinals with their numbers, as in dates, if `words` has the ordinal of 1 or 3.

    Where `second` is also a unit, it is no number: `a twenty second timer` has no 22.
    """
    if not any(text in words for number in (1, 3) for text in _list_ordinal_phrases(number, language)):
        return
    singular, plural = vocabulary.SECOND_WORDS.get(get_base_language(language), ("", ""))
    unit = singular if plural in words else ""
    if unit:
        yield unit, *(text for text in _list_ordinal_phrases(2, language) if not is_number(text) and DIGIT.match(text))
    for number in range(1, MAX_ORDINAL + 1):
        phrases = _list_ordinal_phrases(number, language)
        if phrases and not any(unit in text.split() for text in phrases):
            yield str(number), *phrases
