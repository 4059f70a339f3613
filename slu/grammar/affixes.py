"""Joining a template's fragments to a list's values, as in `l'{name}` and `{device}[s]`, to form whole words.

Speech synthesis and a phoneme model need the whole words. The transducer matches letters across word boundaries, so it
also accepts the fragments as separate words, which they remain beyond `MAX_JOINED_ENTRIES` and in a context's lists.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from slu.grammar.vocabulary import Vocabulary
from slu.runtime.grammar.automaton import START_STATE, Arc, ListEntry
from slu.runtime.grammar.builder import AutomatonBuilder

MAX_JOINED_ENTRIES = 20_000  # for suffixes, and again for prefixes


class Affix(NamedTuple):
    word: str
    text: str


class Join(NamedTuple):
    """A `call` from `source`, which replaces the path through one affix's arc and one list's call."""

    source: int
    call: Arc


def join_affixes(builder: AutomatonBuilder, state_count: int, vocabulary: Vocabulary) -> None:
    """Join the affixes in `builder`, which has no relaxed arcs yet, and whose tries follow `state_count` states."""
    for is_prefix in (False, True):
        _AffixJoiner(builder, state_count, vocabulary, is_prefix).join_affixes()


def _is_word_character(character: str) -> bool:
    return character.isalpha() or character in ("'", "\u2019")


class _AffixJoiner:
    def __init__(self, builder: AutomatonBuilder, state_count: int, vocabulary: Vocabulary, is_prefix: bool) -> None:
        self._builder, self._state_count = builder, state_count
        self._vocabulary, self._is_prefix = vocabulary, is_prefix
        self._edge = 0 if is_prefix else -1  # the index of a value's character or word that touches the affix
        self._get_entries = cache(self._list_entries)

    def join_affixes(self) -> None:
        builder = self._builder
        joins, replaced_arcs = self._find_joins()
        groups = {(join.call.list_root, tuple(affixes)): 0 for join, affixes in joins.items()}
        if not 0 < sum(len(self._get_entries(root)) * len(affixes) for root, affixes in groups) <= MAX_JOINED_ENTRIES:
            return
        for list_root, group in groups:
            groups[list_root, group] = self._add_joined_list(list_root, group)
        for state, arc in replaced_arcs:
            builder.arcs[state].remove(arc)
        for (source, call), affixes in joins.items():
            builder.arcs[source].append(call._replace(list_root=groups[call.list_root, tuple(affixes)]))
        builder.prune_states(self._state_count)

    def _find_joins(self) -> tuple[dict[Join, list[Affix]], set[tuple[int, Arc]]]:
        """Return the affixes of each new call, and the arcs that those calls make redundant, with their states."""
        arcs = self._builder.arcs
        joins: dict[Join, list[Affix]] = {}
        replaced_arcs, required_arcs = set(), set()
        get_attached_arcs = cache(lambda state: [arc for arc in arcs[state] if self._is_attached(arc)])
        for source in range(START_STATE, self._state_count):
            for first in arcs[source]:
                for second in get_attached_arcs(first.target):
                    affix, call = (first, second) if self._is_prefix else (second, first)
                    text = affix.output_text.lstrip()
                    if not (call.list_root and affix.input_label and self._can_join(text, call.list_root)):
                        required_arcs.add((first.target, second))
                    else:
                        replaced_arcs.add((first.target, second))
                        separator = affix.output_text.removesuffix(text) if self._is_prefix else call.output_text
                        joined_call = call._replace(target=second.target, output_text=separator)
                        joins.setdefault(Join(source, joined_call), []).append(Affix(affix.input_label, text))
        return joins, replaced_arcs - required_arcs

    def _can_join(self, affix_text: str, list_root: int) -> bool:
        """Return whether letters meet at the junction, as they do not in `{level}%` or `{name}-light`."""
        return _is_word_character(affix_text[-1:] if self._is_prefix else affix_text[:1]) and any(
            entry.text[self._edge].isalpha() for entry in self._get_entries(list_root)
        )

    def _is_attached(self, arc: Arc) -> bool:
        """Return whether `arc` continues the previous arc's written word: a call for a prefix, and else a word."""
        if self._is_prefix:
            return bool(arc.list_root) and not arc.output_text
        return bool(arc.input_label) and _is_word_character(arc.output_text[:1])

    def _list_entries(self, list_root: int) -> list[ListEntry]:
        automaton = self._builder.to_automaton()
        entries = automaton.enumerate_list_entries(list_root)
        return [entries[leaf] for leaf in sorted(entries)]

    def _add_joined_list(self, list_root: int, affixes: Sequence[Affix]) -> int:
        pairs = [(entry, affix) for entry in self._get_entries(list_root) for affix in affixes]
        first_state = len(self._builder.arcs)
        root = self._builder.add_list(self._join_entry(entry, affix) for entry, affix in pairs)
        leaves = [state for state in range(first_state, len(self._builder.arcs)) if state in self._builder.values]
        affix_lengths = {leaf: len(affix.text) for leaf, (_, affix) in zip(leaves, pairs, strict=True)}
        for state_arcs in self._builder.arcs[first_state:]:  # An affix is template text, and not part of a name.
            state_arcs[:] = [arc._replace(literal_length=affix_lengths.get(arc.target, 0)) for arc in state_arcs]
        return root

    def _join_entry(self, entry: ListEntry, affix: Affix) -> ListEntry:
        words, spellings = list(entry.words), self._vocabulary.spellings
        parts = [affix.word, words[0]] if self._is_prefix else [words[-1], affix.word]
        if entry.text[self._edge].isalpha():
            parts = [self._vocabulary.register_spelling("".join(spellings[part] for part in parts))]
        if self._is_prefix:
            return entry._replace(words=(*parts, *words[1:]), text=affix.text + entry.text)
        return entry._replace(words=(*words[:-1], *parts), text=entry.text + affix.text)
