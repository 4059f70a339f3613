"""Example values for wildcards and empty lists, so that their sentences can be spoken in a test."""

from dataclasses import replace

from slu.grammar.loading import Grammar, link_automaton, list_intents
from slu.grammar.vocabulary import Vocabulary
from slu.runtime.grammar.automaton import ListEntry
from slu.runtime.grammar.dynamic import DynamicGrammar
from slu.runtime.grammar.lists import ExpandedList
from slu.runtime.grammar.normalization import get_base_language

CYRILLIC_EXAMPLES = ("банан", "лимон")
EXAMPLES = {
    "bg": CYRILLIC_EXAMPLES,
    "el": ("πίτσα", "μπανάνα"),
    "en": ("coffee", "orange juice", "summer garden"),
    "ru": CYRILLIC_EXAMPLES,
    "uk": CYRILLIC_EXAMPLES,
}
DEFAULT_EXAMPLES = ("pizza", "radio")  # words that most languages with Latin letters have borrowed


def select_example_lists(grammar: DynamicGrammar) -> dict[str, ExpandedList]:
    """Return examples for each empty list if `grammar` matches no command without them, and otherwise nothing."""
    if list_intents(grammar.automaton) or list_intents(grammar.fill_wildcards([])):
        return {}
    return {
        key: _create_example_list(grammar.language)
        for key, slot_list in grammar.lists.items()
        if not slot_list.entries and not slot_list.is_wildcard
    }


def fill_with_examples(grammar: Grammar) -> Grammar:
    """Return `grammar` with example values for its wildcards, and with `select_example_lists`, in its `automaton`."""
    dynamic, lists = grammar.dynamic, select_example_lists(grammar.dynamic)
    wildcards = {
        key: _create_example_list(grammar.language) for key, value in dynamic.lists.items() if value.is_wildcard
    }
    if not lists and not dynamic.has_wildcards:
        return grammar
    vocabulary = Vocabulary(grammar.language, dict(grammar.all_spellings))
    for entry in _create_example_list(grammar.language).entries:
        vocabulary.register_words(entry.text)
    lists = {**dynamic.lists, **lists, **wildcards}
    automaton, _ = link_automaton(dynamic.skeleton, lists, vocabulary, dynamic.optional_words)
    return replace(grammar, automaton=automaton, spellings=vocabulary.select_spellings(automaton))


def _create_example_list(language: str) -> ExpandedList:
    texts = EXAMPLES.get(get_base_language(language), DEFAULT_EXAMPLES)
    return ExpandedList.from_entries([ListEntry(tuple(text.split()), text, text) for text in texts])
