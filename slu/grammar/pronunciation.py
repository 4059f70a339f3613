"""Grapheme-to-phoneme conversion with eSpeak NG."""

# ruff: noqa: RUF001

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from piper_tts.phonemize_espeak import ESPEAK_DATA_DIR, EspeakPhonemizer

from slu.runtime.errors import UserError, raise_problems
from slu.runtime.grammar.normalization import get_base_language

STRESS_MARKS = "\u02c8\u02cc"
# The phonemes of words that eSpeak NG mispronounces in isolation, mostly as letter names. A capital stays a letter.
PRONUNCIATION_OVERRIDES = {
    "bg": {"в": "v", "с": "s"},
    "cs": {"k": "k", "s": "s", "v": "v", "z": "z"},
    "de": {"'s": "s"},
    "en": {"a": "ə", "'s": "z"},
    "fr": {"y": "i", "t": "t"},
    "hr": {"k": "k", "s": "s"},
    "hu": {"a": "ɑ", "s": "ʃ"},
    "nl": {"'s": "s"},
    "pl": {"w": "v", "z": "z"},
    "ru": {"б": "b", "в": "v", "ж": "ʒ", "к": "k", "с": "s"},
    "sk": {"k": "k", "s": "s", "v": "v", "z": "z"},
    "sl": {"h": "x", "k": "k", "s": "s", "v": "v", "z": "z"},
    "sr": {"k": "k", "s": "s", "к": "k", "с": "s"},
}
ELISION_LANGUAGES = ("ca", "fr", "it")  # in which a word that ends in an apostrophe joins the next
CARRIER_WORD = "il"  # An elided word is phonemized before it. It has one phoneme for each letter.
# The languages of each script for which eSpeak NG gives letter names or omits vowels, so that different commands
# would have the same phonemes.
UNSUPPORTED_SCRIPTS = {
    "CJK": "Chinese or Japanese",
    "HIRAGANA": "Japanese",
    "KATAKANA": "Japanese",
    "HEBREW": "Hebrew",
    "THAI": "Thai",
}
# The voices that support each script. For any other script, eSpeak NG switches voice or spells out code points.
VOICES_BY_SCRIPT = {
    "CYRILLIC": "ba be bg bs cv hr kk ky mk mn nog ru sr tt uk uz".split(),
    "ARABIC": "ar fa ps sd ug ur".split(),
    "GREEK": "el grc".split(),
}
MAX_PHONEMES_PER_LETTER = 6
ESPEAK_LANGUAGE_OVERRIDES = {"en": "en-us", "no": "nb", "zh": "cmn"}
# Without a region, Portuguese is Brazilian, as its voices and number words are. eSpeak NG's own `pt` is European.
DEFAULT_VARIETIES = {"pt": "pt-br"}


def get_espeak_language(language: str) -> str:
    """Return eSpeak NG's code for a `language` such as `de` or `pt-BR`. Every variety of English maps to `en-us`."""
    supported_codes = {path.name.lower() for path in (ESPEAK_DATA_DIR / "lang").rglob("*") if path.is_file()}
    base_language = get_base_language(language)
    tag = language.lower().replace("_", "-")
    for code in (ESPEAK_LANGUAGE_OVERRIDES.get(base_language, ""), DEFAULT_VARIETIES.get(tag, tag), base_language):
        if code in supported_codes:
            return code
    raise UserError(f"language: eSpeak NG cannot speak {language!r}; use a code such as en, de or pt-BR")


def validate_pronounceable(words: Iterable[str], language: str) -> None:
    """Raise `UserError` if any of `words` is in a script that the voice of `language` cannot pronounce."""
    raise_problems("the sentences", list(_find_unpronounceable_words(words, language)))


def _find_unpronounceable_words(words: Iterable[str], language: str) -> Iterator[str]:
    voice = get_espeak_language(language)
    for word in words:
        letter_counts = Counter(unicodedata.name(char, "?").split()[0] for char in word if char.isalpha())
        for script, letter_count in letter_counts.items():
            if script in UNSUPPORTED_SCRIPTS:
                yield (
                    f"{word!r} cannot be spoken: sentences in {UNSUPPORTED_SCRIPTS[script]} are not supported. "
                    "Respell it in a lexicon, or train on recordings alone."
                )
                break
            if script != "LATIN" and letter_count > 1 and _is_spelled_out(word, script, voice):
                yield (
                    f"{word!r} cannot be spoken in the language {language!r}, whose voice would only spell out its "
                    f"{script.title()} letters. Respell it in a lexicon, set language to the word's language or, if "
                    "that has no voice, train on recordings alone."
                )
                break


def _is_spelled_out(word: str, script: str, voice: str) -> bool:
    if script in VOICES_BY_SCRIPT:
        return get_base_language(voice) not in VOICES_BY_SCRIPT[script]
    return len(phonemize_word(word, voice)) > MAX_PHONEMES_PER_LETTER * len(word)


def join_clitics(text: str, language: str) -> str:
    """Return a grammar's spelled words as a synthesizer must read them: `l'eau` for `l' eau`."""
    base_language = get_base_language(language)
    if base_language in ELISION_LANGUAGES:
        text = re.sub(r"(?<=\w'),? ", "", text)
    if consonants := [word for word in PRONUNCIATION_OVERRIDES.get(base_language, ()) if word != "a"]:
        text = re.sub(rf"(?<!\S)({'|'.join(consonants)}),", r"\1", text)  # Before a pause, it would be a letter name.
    return text


@cache
def phonemize_word(word: str, voice: str) -> tuple[str, ...]:
    """Return the IPA phonemes of `word` as in a sentence, with length, nasalization and tone, and without stress.

    Not thread-safe.
    """
    language = get_base_language(voice)
    if override := PRONUNCIATION_OVERRIDES.get(language, {}).get(word):
        return tuple(override)
    if word.endswith("'") and language in ELISION_LANGUAGES:
        return _phonemize_text(word + CARRIER_WORD, voice)[: -len(CARRIER_WORD)] or ("?",)
    return _phonemize_text(word, voice) or ("?",)


def _phonemize_text(text: str, voice: str) -> tuple[str, ...]:
    phonemes: list[str] = []
    for sentence in _load_phonemizer().phonemize(voice, text):
        for char in sentence:
            category = unicodedata.category(char)
            if category in ("Ll", "Lo", "Nd"):  # A digit is a tone.
                phonemes.append(char)
            elif category in ("Lm", "Mn") and char not in STRESS_MARKS and phonemes:
                phonemes[-1] += char
    return tuple(phonemes)


@cache
def _load_phonemizer() -> EspeakPhonemizer:
    return EspeakPhonemizer()
