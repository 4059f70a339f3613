"""Parsing written text, such as a manifest's transcript or a typed sentence."""

from collections.abc import Sequence

from .automaton import Automaton, AutomatonPath, ListEntry, Parse
from .dynamic import DynamicGrammar
from .normalization import normalize_words

MAX_WILDCARD_TOKENS = 100  # in the whole text, whose spans are enumerated
MAX_COMPOUND_LENGTH = 40  # characters
EDGE_PUNCTUATION = ".,;:!?¿¡"


def parse_text(text: str, language: str, automaton: Automaton, grammar: DynamicGrammar | None = None) -> list[Parse]:
    """Return the parses of `text` in `automaton` or, if there is none, in the wildcard templates of any `grammar`."""
    words = normalize_words(text, language)
    parses = _parse_words(automaton, words)
    if not parses and grammar and grammar.has_wildcards and len(tokens := text.split()) <= MAX_WILDCARD_TOKENS:
        return _parse_words(grammar.fill_wildcards(_list_spans(tokens, language)), words)
    return parses


def _parse_words(automaton: Automaton, words: Sequence[str]) -> list[Parse]:
    paths = automaton.start()
    for word in words:
        paths = automaton.step(paths, word) or _consume_compound(automaton, paths, word)
    return automaton.get_parses(paths)


def _consume_compound(automaton: Automaton, paths: list[AutomatonPath], word: str) -> list[AutomatonPath]:
    """Consume `word` as consecutive words, as `{area}[ ]lamp` allows and the transducer does."""
    if not paths or len(word) > MAX_COMPOUND_LENGTH:
        return []
    paths_by_end = {0: paths}
    for end in range(1, len(word) + 1):
        next_paths = [
            path for start, start_paths in paths_by_end.items() for path in automaton.step(start_paths, word[start:end])
        ]
        if next_paths:
            paths_by_end[end] = next_paths
    return paths_by_end.get(len(word), [])


def _list_spans(tokens: Sequence[str], language: str) -> list[ListEntry]:
    """Return an entry for each run of `tokens` that starts and ends with a spoken one."""
    token_words = [normalize_words(token, language) for token in tokens]
    spoken_indices = [index for index, words in enumerate(token_words) if words]
    entries = []
    for position, start in enumerate(spoken_indices):
        words: tuple[str, ...] = ()
        for last in spoken_indices[position:]:
            words += tuple(token_words[last])
            text = " ".join(tokens[start : last + 1]).strip(EDGE_PUNCTUATION)
            entries.append(ListEntry(words, text, text))
    return entries
