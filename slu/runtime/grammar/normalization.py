"""Text normalization: from written text to spoken words, with numbers verbalized in the grammar's language."""

import re
import unicodedata
from contextlib import suppress
from functools import cache
from itertools import takewhile

from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

from ..decoding.spelling import MINUS_SIGNS, MODIFIER_APOSTROPHE, SPOKEN_SYMBOLS

NUMBER_PATTERN = re.compile(r"-?(0|[1-9]\d{0,11})(\.\d+)?")  # the canonical form, which `verbalize_number` takes
# Digits with their sign and separators. An integer must not touch a letter, as those of `PS5` and `80's` do.
WRITTEN_NUMBER = re.compile(
    rf"((?:(?<![^\s(\[=])[{MINUS_SIGNS}]?[.,]?|(?<!\w))\d++(?:(?:[.,']\d++)++|(?!'?\w))|(?<!\d)\d++(?:[.,]\d++)++)"
)
# Single letters between dots or slashes, as in `A/C` and `p.m.`
INITIALISM = re.compile(r"(?<![\w'./])[^\W\d_](?:[./][^\W\d_])++(?![\w'])")
# The languages and varieties that write a decimal point. All others write a decimal comma, and group digits by points.
DECIMAL_POINT_LANGUAGES = frozenset(
    "am ar bn cy en fil ga gu he hi ja kn ko ml mr ms mt my ne pa si sw ta te th ur zh de-ch es-mx es-us it-ch".split()
)
MAX_RULE_DECIMALS = 3  # Further decimals are spoken digit by digit.
APOSTROPHES = str.maketrans(dict.fromkeys(["\u2019", MODIFIER_APOSTROPHE], "'"))
SOFT_HYPHEN = "\u00ad"


def get_base_language(language: str) -> str:
    """Return the primary subtag of `language`, such as `pt` for `pt-BR`."""
    return re.split("[-_]", language)[0].lower()


def verbalize_text(text: str, language: str) -> list[str]:
    """Return the spoken words of `text`, in their written case and without punctuation.

    An initialism such as `A/C` becomes one word in capitals, so that none of its letters is taken for an article.
    """
    text = INITIALISM.sub(lambda match: match[0][::2].upper(), text.translate(APOSTROPHES))
    words = []
    for index, part in enumerate(WRITTEN_NUMBER.split(text)):
        if index % 2:
            words += [
                word for number in _parse_numbers(part, language) for word in verbalize_number(number, language)[0]
            ]
        else:
            for token in re.split(f"([{SPOKEN_SYMBOLS}])", part):
                words += [token] if token and token in SPOKEN_SYMBOLS else _split_at_punctuation(token)
    return words


def find_numbers(text: str, language: str) -> list[str]:
    """Return the canonical form of each number that `verbalize_text` speaks in `text`: `1500` for English `1,500`."""
    return [number for written in WRITTEN_NUMBER.findall(text) for number in _parse_numbers(written, language)]


def normalize_words(text: str, language: str) -> list[str]:
    """Return the spoken words of `text` in lowercase, as the automaton's input labels are."""
    return [word.lower() for word in verbalize_text(text, language)]


@cache
def verbalize_number(number: str, language: str) -> list[list[str]]:
    """Return the spoken forms of `number`, the default form first.

    For a `language` without number rules, the only form is the digits, which eSpeak NG then verbalizes.
    """
    engine = _load_rbnf_engine(language)
    if engine is None:
        return [[number]]
    if len(decimals := number.partition(".")[2]) > MAX_RULE_DECIMALS:
        # The rules round, so they give only the integer part and the word for the separator.
        first, second = (verbalize_number(f"{number.partition('.')[0]}.{digit}", language)[0] for digit in "12")
        prefix = [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))]
        return [prefix + [verbalize_number(digit, language)[0][0] for digit in decimals]]
    result = engine.format_number(number)
    texts = [result.text, *result.text_by_ruleset.values()]
    if number.startswith("-") and "." in number:  # The rules drop the fraction of a negative number.
        minus_prefix = engine.format_number(-1).text.removesuffix(engine.format_number(1).text)
        result = engine.format_number(number[1:])
        texts = [minus_prefix + text for text in (result.text, *result.text_by_ruleset.values())]
    if get_base_language(language) == "en":
        texts += [re.sub(r"(hundred|thousand) (?!.*(hundred|thousand|point))", r"\1 and ", text) for text in texts]
        texts += [re.sub(r"^one (?=hundred|thousand)", "a ", text) for text in texts]
        texts += [text.replace("zero point", "point") for text in texts]
        if re.fullmatch(r"-?[1-9]\d*\.5", number):
            texts += [text.replace(" point five", " and a half") for text in texts]
    return [_split_at_punctuation(text.replace(SOFT_HYPHEN, "")) for text in dict.fromkeys(texts)]


def verbalize_ordinal(number: int, language: str) -> list[str]:
    """Return the forms of the ordinal `number`, in words and in digits with a suffix, that `language` has rules for."""
    engine, texts = _load_rbnf_engine(language), []
    for name in engine.rulesets if engine else ():
        if engine and name.startswith(("spellout-ordinal", "digits-ordinal")) and not engine.rulesets[name].is_private:
            with suppress(RbnfError):
                texts.append(" ".join(_split_at_punctuation(engine.format_number(number, ruleset_names=[name]).text)))
    return [text for text in texts if text]


def _parse_numbers(written: str, language: str) -> list[str]:
    """Return the canonical form of the `written` number, by the separators of `language`.

    What is not one number has several: `1.2.3` has its groups, and `007` or more than 12 digits has each digit.
    """
    sign = "-" if written[0] in MINUS_SIGNS else ""
    digits = "".join(str(unicodedata.decimal(char, char)) for char in written.lstrip(MINUS_SIGNS))
    tags = {get_base_language(language), language.lower().replace("_", "-")}
    decimal, grouping = ".," if tags & DECIMAL_POINT_LANGUAGES else ",."
    if re.fullmatch(rf"[1-9]\d{{0,2}}([{grouping}']\d{{3}})+([{decimal}]\d+)?", digits):
        digits = re.sub(f"[{grouping}']", "", digits)
    number = re.sub(r"^\.", "0.", digits.replace(decimal, "."))
    if NUMBER_PATTERN.fullmatch(number):
        return [sign + (number.rstrip("0").rstrip(".") if "." in number else number)]
    groups = re.findall(r"\d+", digits)
    first, *others = (part for group in groups for part in ([group] if NUMBER_PATTERN.fullmatch(group) else group))
    return [sign + first, *others]


def _split_at_punctuation(text: str) -> list[str]:
    """Return the runs of letters, marks, digits and apostrophes in `text`, except those of apostrophes alone."""
    text = text.translate(APOSTROPHES)
    spaced_text = "".join(char if char == "'" or unicodedata.category(char)[0] in "LMN" else " " for char in text)
    return [word for word in spaced_text.split() if word.strip("'")]


@cache
def _load_rbnf_engine(language: str) -> RbnfEngine | None:
    codes = {code.lower(): code for code in RbnfEngine.get_supported_languages()}
    for tag in (language.lower().replace("-", "_"), get_base_language(language)):
        if tag in codes:
            return RbnfEngine.for_language(codes[tag])
    return None
