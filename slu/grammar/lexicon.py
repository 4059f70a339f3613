"""Reading and validating a lexicon: a YAML file from written forms to spoken ones, as in `Xiaomi: [shao mee]`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from slu.grammar.loading import Grammar
from slu.grammar.orthography import build_orthography
from slu.grammar.spoken_forms import PhraseIndex
from slu.grammar.yaml_document import YamlValue, read_document
from slu.runtime.decoding.spelling import fold_text, is_number
from slu.runtime.errors import raise_problems
from slu.runtime.formatting import format_list
from slu.runtime.grammar.automaton import Words
from slu.runtime.grammar.normalization import normalize_words

YAML_KEYWORDS = frozenset("true false yes no on off null ~".split())
TEMPLATE_CHARACTERS = frozenset("()[]{}<>|")
MAX_PHRASE_WORDS = 12


def add_lexicon(grammar: Grammar, path: Path) -> Grammar:
    """Return `grammar` with the entries of the file at `path`. Raise one `UserError` that lists every problem."""
    errors: list[str] = []
    reader = _LexiconReader(grammar)
    lexicon = reader.read_entries(read_document(path, path.name, errors))
    raise_problems(path, list(dict.fromkeys(errors)))
    notices = list(grammar.notices)
    if unused_forms := [written for written in lexicon if not reader.is_in_grammar(written)]:
        notices.append(
            f"{path.name}: no sentence has {format_list(list(map(repr, unused_forms)))}. "
            "Such an entry applies once a context brings that name."
        )
    return replace(grammar, lexicon=lexicon, notices=notices)


class _LexiconReader:
    def __init__(self, grammar: Grammar) -> None:
        self._language, self._index = grammar.language, PhraseIndex(grammar.dynamic.build_outline())
        self._orthography = build_orthography(grammar)

    def is_in_grammar(self, text: str) -> bool:
        return bool(self._index.find_occurrences(self._normalize(text)))

    def read_entries(self, root: YamlValue) -> dict[str, list[str]]:
        pairs = [(key, value) for key, value in root.read_pairs("a lexicon") if self._validate_phrase(key, "a name")]
        # Each phrase belongs to one entry, since the transducer could not tell two owners apart.
        owners: dict[Words, YamlValue] = {}
        for key, _ in pairs:
            if (first := owners.setdefault(self._normalize(_get_text(key)), key)) is not key:
                key.add_error(f"{_get_text(key)!r} is listed twice, first at {first.location}")
        lexicon: dict[str, list[str]] = {}
        for key, value in pairs:
            written = _get_text(key)
            for item in self._read_spoken_forms(written, value):
                spoken = _get_text(item)
                if (owner := owners.setdefault(self._normalize(spoken), key)) is not key:
                    item.add_error(f"{spoken!r} already stands for {_get_text(owner)!r} at {owner.location}")
                elif conflict := self._find_conflict(written, spoken):
                    item.add_error(f"{written!r} cannot be spoken as {spoken!r}, which {conflict}")
                else:
                    lexicon.setdefault(written, []).append(spoken)
        return lexicon

    def _read_spoken_forms(self, written: str, value: YamlValue) -> Iterator[YamlValue]:
        if not (items := value.read_items()):
            value.add_error(f"{written!r} has no spoken form; write one or more, as in `Xiaomi: [shao mee]`")
        for item in items:
            if not self._validate_phrase(item, f"a spoken form of {written!r}"):
                continue
            if _get_text(item).lower() in YAML_KEYWORDS and not getattr(item.node, "style", None):
                item.add_error(
                    f"{_get_text(item)} is a YAML boolean or null; write how {written!r} is spoken, in quotes"
                )
            else:
                yield item

    def _validate_phrase(self, value: YamlValue, description: str) -> bool:
        error_count, text = len(value.errors), value.read_text(description)
        if len(value.errors) > error_count:
            return False
        words = self._normalize(text)
        if not fold_text("".join(words)):
            value.add_error(f"{description} has no words: {text[:80]!r}")
        elif len(words) > MAX_PHRASE_WORDS:
            value.add_error(f"{description} has {len(words)} words, over the limit of {MAX_PHRASE_WORDS}")
        elif "|" in text or (TEMPLATE_CHARACTERS.intersection(text) and description != "a name"):
            value.add_error(f"{description} is plain text, not a template; list each form: {text[:80]!r}")
        return len(value.errors) == error_count

    def _find_conflict(self, written: str, spoken: str) -> str | None:
        """Return what else `spoken` means, as the end of a sentence, or None if it is free for `written`."""
        written_words, spoken_words = self._normalize(written), self._normalize(spoken)
        written_terms, terms = ([term.text for term in self._orthography.normalize(text)] for text in (written, spoken))
        if terms == written_terms:
            return None
        if not terms:
            return "is an article or a filler"
        if len(terms) == 1 and terms[0] in self._orthography.polarity_words:
            return "is a negation or one of two opposites"
        if len(terms) == 1 and is_number(terms[0]) and not any(map(is_number, written_terms)):
            return "is a number"
        own_occurrences = self._index.find_occurrences(written_words)
        own_sources = {occurrence.source for occurrence in own_occurrences}
        own_meanings = {meaning for own in own_occurrences for meaning in self._index.find_meanings(own.target)}
        for source, target, *_ in self._index.find_occurrences(spoken_words):
            # Syllables such as `show me` may also be words in another part of a sentence, where they do not compete.
            is_competing = len(spoken_words) == 1 or source in own_sources or self._index.ends_phrase(target)
            if is_competing and (other_meanings := self._index.find_meanings(target) - own_meanings):
                return f"the sentences already use for {min(other_meanings)}"
        return None

    def _normalize(self, text: str) -> Words:
        return tuple(normalize_words(text, self._language))


def _get_text(value: YamlValue) -> str:
    return value.read_text("a phrase")
