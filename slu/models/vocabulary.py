"""The subset of Whisper's vocabulary that the rescorer keeps, and the tokenization of a grammar's words in it."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tokenizers import Tokenizer

from slu.grammar.loading import Grammar
from slu.grammar.optional_words import HESITATIONS
from slu.grammar.spoken_forms import get_written_spellings
from slu.models.whisper import TOKENIZER
from slu.runtime.decoding.rescoring import FIRST_WORD_TOKEN, RescorerVocabulary
from slu.runtime.grammar.normalization import get_base_language
from slu.storage.hub import download_files

MAX_COMPETITOR_TOKENS = 12_000
CASE_VARIANT_COUNT = 3
# A `str.translate` table that deletes Arabic vowel marks: eSpeak NG needs them, and Whisper omits them.
ARABIC_VOWEL_MARKS = dict.fromkeys(range(0x064B, 0x0653))
WHISPER_LANGUAGE_CODES = {"nb": "no", "fil": "tl", "jv": "jw"}  # only those that differ from the grammar's codes
END_OF_TEXT = "<|endoftext|>"


@dataclass(frozen=True)
class Vocabulary:
    """The tokens that the exported decoder scores.

    `ids` are Whisper's token ids in the order of the decoder's outputs; the first `grammar_token_count` are the
    grammar's tokens. `filler_indices` are the indices in `ids` of articles and hesitations, which do not compete with
    any word.
    """

    ids: list[int]
    grammar_token_count: int
    filler_indices: list[int]
    rescorer_vocabulary: RescorerVocabulary


def build_vocabulary(grammar: Grammar) -> Vocabulary | None:
    """Return the tokens of `grammar` and, as competitors, the most frequent tokens in the same scripts.

    Return None if Whisper does not support the grammar's language.
    """
    tokenizer = Tokenizer.from_file(str(download_files([TOKENIZER])[0]))
    id_by_token = tokenizer.get_vocab()
    language = get_base_language(grammar.language)
    language_token = f"<|{WHISPER_LANGUAGE_CODES.get(language, language)}|>"
    if language_token not in id_by_token:
        return None
    prompt = ["<|startoftranscript|>", language_token, "<|transcribe|>", "<|notimestamps|>"]
    # The runtime's rescorer depends on this order.
    special_ids = [id_by_token[token] for token in (*prompt, ".", "?", "!", END_OF_TEXT, ",")]
    token_texts = tokenizer.decode_batch([[token_id] for token_id in range(id_by_token[END_OF_TEXT])])

    # Each word has two encodings: at the start of a sentence, and inside one.
    encodings_by_word = {
        word: [_encode_word(tokenizer, text[0].upper() + text[1:]), _encode_word(tokenizer, text)]
        for word, text in get_written_spellings(grammar).items()
        if word in grammar.spellings
    }
    word_ids = {token_id for encodings in encodings_by_word.values() for encoding in encodings for token_id in encoding}
    case_variants = _find_case_variants(sorted(word_ids), token_texts)
    variant_ids = [token_id for variants in case_variants.values() for token_id in variants]
    grammar_ids = list(dict.fromkeys(special_ids + variant_ids))
    token_ids = list(dict.fromkeys(grammar_ids + _find_competitors(grammar.spellings.values(), token_texts)))

    filler_texts = {f" {word}" for word in (*grammar.optional_words.articles, *HESITATIONS)}
    filler_indices = [
        index
        for index, token_id in enumerate(token_ids)
        if index >= FIRST_WORD_TOKEN and token_texts[token_id].lower() in filler_texts
    ]
    rescorer_vocabulary = _build_rescorer_vocabulary(grammar_ids, encodings_by_word, case_variants)
    return Vocabulary(token_ids, len(grammar_ids), filler_indices, rescorer_vocabulary)


def _encode_word(tokenizer: Tokenizer, text: str) -> list[int]:
    """Return the token ids of `text` with a leading space, which is omitted before an apostrophe."""
    text = text.translate(ARABIC_VOWEL_MARKS) or text
    return tokenizer.encode(text if text[0] == "'" else f" {text}", add_special_tokens=False).ids


def _find_case_variants(token_ids: Iterable[int], token_texts: Sequence[str]) -> dict[int, list[int]]:
    """Map each of `token_ids` to itself and then, if it is alphabetic, the tokens that differ from it only in case."""
    ids_by_lowercase: dict[str, list[int]] = {}
    for token_id, text in enumerate(token_texts):
        ids_by_lowercase.setdefault(text.lower(), []).append(token_id)
    case_variants = {}
    for token_id in token_ids:
        text = token_texts[token_id]
        variants = ids_by_lowercase[text.lower()] if _get_scripts(text) else []
        case_variants[token_id] = list(dict.fromkeys([token_id, *variants]))
    return case_variants


def _find_competitors(words: Iterable[str], token_texts: Sequence[str]) -> list[int]:
    """Return the lowest ids, and so the most frequent, of the alphabetic tokens in the scripts of `words`."""
    word_scripts = {script for word in words for character in word for script in _get_scripts(character)}
    competitor_ids = [
        token_id
        for token_id, text in enumerate(token_texts)
        if (token_scripts := _get_scripts(text)) and token_scripts <= word_scripts
    ]
    return competitor_ids[:MAX_COMPETITOR_TOKENS]


def _build_rescorer_vocabulary(
    grammar_ids: Sequence[int], encodings_by_word: Mapping[str, list[list[int]]], case_variants: Mapping[int, list[int]]
) -> RescorerVocabulary:
    """Convert Whisper's token ids to indices in `grammar_ids`."""
    index_by_id = {token_id: index for index, token_id in enumerate(grammar_ids)}

    def get_indices(token_ids: Iterable[int]) -> list[int]:
        return [index_by_id[token_id] for token_id in token_ids]

    # Rows are repeated or truncated to one length, so that they form a matrix.
    variant_rows = [
        (case_variants.get(token_id, [token_id]) * CASE_VARIANT_COUNT)[:CASE_VARIANT_COUNT] for token_id in grammar_ids
    ]
    return RescorerVocabulary(
        tokens={word: list(map(get_indices, encodings)) for word, encodings in encodings_by_word.items()},
        cases=list(map(get_indices, variant_rows)),
        word_score_offsets={},
    )


def _get_scripts(text: str) -> set[str]:
    """Return the Unicode scripts of `text`, such as LATIN or ARABIC, or an empty set if it has any non-letter."""
    letters = text.removeprefix(" ").replace("'", "")
    if not all(unicodedata.category(character)[0] in "LM" for character in letters):
        return set()
    return {unicodedata.name(character, "?").split()[0] for character in letters}
