"""Out-of-grammar sentences that are close to commands, such as "turn on the oven" and "don't turn on the lights"."""

import string
from difflib import get_close_matches
from functools import cache

import numpy as np

from slu.grammar.loading import RESOURCE_DIRECTORY, Grammar
from slu.grammar.pronunciation import get_espeak_language, phonemize_word
from slu.runtime.grammar.normalization import get_base_language, verbalize_number

# Negations and questions: a command that follows one of these is not a request.
ENGLISH_PREFIXES = ("don't", "do not", "never", "did you", "why did you", "is the", "are the", "I didn't say", "no")
MAX_ATTEMPTS = 20
MISPRONUNCIATION_PROBABILITY = 0.5  # per word
VOWELS = "aeiou"
MAX_WORD_WEIGHT = 25
MAX_APPENDED_WORDS = 4
# The cumulative probabilities of the edits in `_corrupt_sentence`. The remainder substitutes a common word.
PREFIX_BOUND, APPEND_BOUND, TRUNCATE_BOUND, DONOR_WORD_BOUND, SIMILAR_WORD_BOUND = 0.12, 0.22, 0.30, 0.45, 0.65


@cache
def load_common_words() -> list[str]:
    return (RESOURCE_DIRECTORY / "words.txt").read_text().split()


def generate_hard_negative(
    grammar: Grammar, words: list[str], donor_words: list[str], rng: np.random.Generator
) -> list[str] | None:
    """Return `words` with one edit that `grammar` rejects, or None after `MAX_ATTEMPTS` edits that it accepts.

    An edit may insert a part of `donor_words`, which is another sentence.
    """
    for _ in range(MAX_ATTEMPTS):
        candidate = _corrupt_sentence(words, donor_words, grammar.language, rng)
        if candidate and not grammar.parse(" ".join(candidate)):
            return candidate
    return None


def generate_mispronunciation(grammar: Grammar, words: list[str], rng: np.random.Generator) -> list[str] | None:
    """Return `words` with about half of them altered so that `grammar` rejects them, or None after `MAX_ATTEMPTS`.

    A model must then predict the phonemes from the audio, and cannot infer them from the grammar. A number is replaced
    by a similar number. Any other word has one letter replaced, whether or not the result is a real word.
    """
    voice, number_words = get_espeak_language(grammar.language), _list_number_words(grammar.language)
    alphabet = sorted({char for word in grammar.spellings for char in word if char.isalpha()})
    if any(map(str.isascii, alphabet)):
        alphabet = sorted({*alphabet, *string.ascii_lowercase})

    def alter_word(word: str) -> str:
        if word in number_words:
            similar_numbers = get_close_matches(word, number_words, n=4, cutoff=0.3)
            return similar_numbers[rng.integers(len(similar_numbers))]
        index = int(rng.choice([0, int(rng.integers(len(word)))]))
        same_class_letters = [letter for letter in alphabet if (letter in VOWELS) == (word[index] in VOWELS)]
        return word[:index] + str(rng.choice(same_class_letters or [word[index]])) + word[index + 1 :]

    for _ in range(MAX_ATTEMPTS):
        candidate = [alter_word(word) if rng.random() < MISPRONUNCIATION_PROBABILITY else word for word in words]
        has_different_phonemes = any(
            phonemize_word(altered, voice) != phonemize_word(original, voice)
            for altered, original in zip(candidate, words, strict=True)
        )
        if has_different_phonemes and not grammar.parse(" ".join(candidate)):
            return candidate
    return None


@cache
def _find_similar_words(word: str) -> list[str]:
    return [match for match in get_close_matches(word, load_common_words(), n=6, cutoff=0.5) if match != word]


@cache
def _list_number_words(language: str) -> list[str]:
    return sorted({word for number in range(100) for word in verbalize_number(str(number), language)[0]})


def _corrupt_sentence(words: list[str], donor_words: list[str], language: str, rng: np.random.Generator) -> list[str]:
    """Return `words` with one random edit: a prefix, a suffix, a truncation or a substitution."""
    weights = np.array([len(word) ** 2 for word in words]).clip(max=MAX_WORD_WEIGHT)  # Short words carry less meaning.
    index = int(rng.choice(len(words), p=weights / weights.sum()))
    edit_draw = rng.random()
    if edit_draw < PREFIX_BOUND and get_base_language(language) == "en":
        return [*str(rng.choice(ENGLISH_PREFIXES)).split(), *words]
    if edit_draw < APPEND_BOUND:
        return [*words, *donor_words[-int(rng.integers(1, MAX_APPENDED_WORDS + 1)) :]]
    if edit_draw < TRUNCATE_BOUND:
        return words[:index]
    if edit_draw < DONOR_WORD_BOUND:
        substitutes = donor_words
    elif edit_draw < SIMILAR_WORD_BOUND:
        substitutes = _find_similar_words(words[index]) or load_common_words()
    else:
        substitutes = load_common_words()
    return [*words[:index], substitutes[rng.integers(len(substitutes))], *words[index + 1 :]]
