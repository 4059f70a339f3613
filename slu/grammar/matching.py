"""Matching a typed sentence against a grammar, and finding the nearest sentence if it has no parse."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher, get_close_matches
from typing import NamedTuple

from slu.grammar.loading import Grammar
from slu.grammar.orthography import build_orthography
from slu.runtime.decoding.spelling import fold_text
from slu.runtime.grammar.automaton import Automaton, AutomatonPath, Parse, Words
from slu.runtime.grammar.normalization import normalize_words
from slu.runtime.grammar.traversal import complete_sentence

MAX_SEGMENTATIONS = 5000
MAX_WORDS = 60
BEAM_SIZE, MAX_SUBSTITUTES, MAX_INSERTIONS = 12, 4, 20


class _Prefix(NamedTuple):
    """The first `words` of a sentence, at a word edit distance of `cost` from the text so far."""

    cost: float
    words: Words
    paths: list[AutomatonPath]


def match_text(grammar: Grammar, text: str) -> list[Parse]:
    """Return the parses of `text`. As in a transcript, its spaces, accents, symbols and digits may differ."""
    if parses := grammar.parse(text):
        return parses
    automaton, orthography = grammar.automaton, build_orthography(grammar)
    typed_words = normalize_words(text, grammar.language)
    letters = fold_text("".join(typed_words))
    equivalents = [
        (spelling, [tuple(phrase.split()) for phrase in phrases])
        for phrases in orthography.equivalents
        for spelling in map(fold_text, phrases)
        if spelling in letters
    ]
    stack: list[tuple[int, Words, list[AutomatonPath]]] = [(0, (), automaton.start())]
    for _ in range(MAX_SEGMENTATIONS):
        if not stack:
            break
        offset, words, paths = stack.pop()
        is_complete = offset == len(letters) and (parses := automaton.get_parses(paths))
        if is_complete and orthography.has_same_numbers(" ".join(typed_words), words):
            return parses
        own_spellings: list[tuple[str, list[Words]]] = [
            (fold_text(word), [(word,)]) for word in _list_next_words(automaton, paths)
        ]
        for spelling, phrases in equivalents + own_spellings:
            for phrase in phrases if spelling and letters.startswith(spelling, offset) else ():
                next_paths = paths
                for word in phrase:
                    next_paths = automaton.step(next_paths, word)
                if next_paths:
                    stack.append((offset + len(spelling), words + phrase, next_paths))
    return []


def find_nearest_sentence(grammar: Grammar, text: str) -> Parse:
    """Return a sentence that few edits separate from `text`, by a beam search over insertions, deletions and swaps."""
    automaton, typed_words = grammar.dynamic.build_outline(), normalize_words(text, grammar.language)[:MAX_WORDS]
    beam = [_Prefix(0, (), automaton.start())]
    for typed_word in typed_words:
        prefixes = sorted(
            (extension for prefix in beam for extension in _extend_prefix(automaton, prefix, typed_word)),
            key=lambda prefix: prefix.cost,
        )
        distinct_prefixes: dict[Words, _Prefix] = {}
        for prefix in prefixes:
            distinct_prefixes.setdefault(prefix.words, prefix)
        beam = list(distinct_prefixes.values())[:BEAM_SIZE]
    sentences = [complete_sentence(automaton, prefix.words, typed_words) for prefix in beam]
    nearest = max(sentences, key=lambda words: _compute_similarity(" ".join(words), " ".join(typed_words)))
    return automaton.parse(nearest)[0]


def _extend_prefix(automaton: Automaton, prefix: _Prefix, typed_word: str) -> Iterator[_Prefix]:
    """Yield the ways to consume `typed_word`: by deleting it, as a similar word, or after inserting one word."""
    cost, words, paths = prefix
    yield prefix._replace(cost=cost + 1)
    next_words = _list_next_words(automaton, paths)
    for word in dict.fromkeys([typed_word, *get_close_matches(typed_word, next_words, MAX_SUBSTITUTES, 0)]):
        if next_paths := automaton.step(paths, word):
            yield _Prefix(cost + 1 - _compute_similarity(word, typed_word), (*words, word), next_paths)
    for word in () if typed_word in next_words else next_words[:MAX_INSERTIONS]:
        if next_paths := automaton.step(automaton.step(paths, word), typed_word):
            yield _Prefix(cost + 1, (*words, word, typed_word), next_paths)


def _list_next_words(automaton: Automaton, paths: Sequence[AutomatonPath]) -> list[str]:
    return list(dict.fromkeys(word for path in paths for word in automaton.get_arcs_by_label(path.state) if word))


def _compute_similarity(first: str, second: str) -> float:
    return SequenceMatcher(None, first, second, autojunk=False).ratio()
