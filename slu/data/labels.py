"""Conversion of the recordings' labels to the commands that a model can output."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from slu.data.clips import Clip
from slu.grammar.expansions import expand_command
from slu.runtime.grammar.automaton import Automaton, ListEntry
from slu.runtime.grammar.command import Command
from slu.runtime.grammar.dynamic import DynamicGrammar
from slu.runtime.grammar.normalization import normalize_words
from slu.runtime.grammar.parsing import parse_text


def remove_slots(clips: Sequence[Clip]) -> list[Clip]:
    """Return `clips` labeled with intents only, as a classifier requires."""
    return [replace(clip, command=clip.command and Command(clip.command.intent)) for clip in clips]


def complete_labels(clips: Sequence[Clip], grammar: Automaton | DynamicGrammar, language: str) -> list[Clip]:
    """Add the slots that a manifest may omit: those parsed from a clip's `text`, and those that the grammar fixes.

    Set `is_out_of_grammar` on each clip whose label no sentence produces. Only a `DynamicGrammar` has wildcards.
    """
    automaton, dynamic = (grammar.automaton, grammar) if isinstance(grammar, DynamicGrammar) else (grammar, None)

    @cache
    def add_fixed_slots(label: Command) -> Command | None:
        if (completed_label := _complete_label(label, automaton)) or not dynamic or not dynamic.has_wildcards:
            return completed_label
        entries = [ListEntry(normalize_words(str(value), language), str(value), value) for _, value in label.slots]
        return _complete_label(label, dynamic.fill_wildcards(entries))

    def complete_label(clip: Clip, label: Command) -> Clip:
        for parse in parse_text(clip.text, language, automaton, dynamic):
            if parse.command.intent == label.intent and label.key <= parse.command.key:
                return replace(clip, command=parse.command)
        completed_label = add_fixed_slots(label)
        return replace(clip, command=completed_label or label, is_out_of_grammar=completed_label is None)

    return [complete_label(clip, clip.command) if clip.command else clip for clip in clips]


def _complete_label(label: Command, automaton: Automaton) -> Command | None:
    """Return `label` if `automaton` produces it, else its unique completion by fixed slots, else None."""
    if expand_command(automaton, label):
        return label
    candidates = {
        command.with_slots(label.slots) for command in automaton.ends.values() if command.intent == label.intent
    }
    matches = [candidate for candidate in candidates if expand_command(automaton, candidate)]
    return matches[0] if len(matches) == 1 else None
