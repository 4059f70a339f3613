"""Human-readable summaries of an automaton: its slot values and example sentences."""

from collections.abc import Collection
from functools import cache

from ..hashing import create_rng
from .automaton import Automaton, Words
from .command import OUT_OF_SCOPE, SlotValue, normalize_value
from .sampling import SentenceSampler

MAX_EXAMPLES_PER_INTENT = 3
SAMPLES_PER_INTENT = 12


def list_slot_values(automaton: Automaton) -> dict[tuple[str, str], list[SlotValue]]:
    """Return the distinct values of each (intent, slot): fixed values first, then list values in definition order."""

    @cache
    def get_list_values(list_root: int) -> list[SlotValue]:
        entries = automaton.enumerate_list_entries(list_root)
        return [entries[leaf].value for leaf in sorted(entries)]

    assignments = [
        (command.intent, slot, value) for command in automaton.ends.values() for slot, value in command.slots
    ]
    list_calls = {
        (automaton.ends[state].intent, arc.slot, arc.list_root)
        for state_arcs in automaton.arcs
        for arc in state_arcs
        if arc.list_root and arc.slot
        for state in automaton.find_reachable_states(arc.target)
        if state in automaton.ends
    }
    for intent, slot, list_root in sorted(list_calls):
        assignments += [(intent, slot, value) for value in get_list_values(list_root)]
    distinct_values: dict[tuple[str, str], dict[str, SlotValue]] = {}
    for intent, slot, value in assignments:
        if intent != OUT_OF_SCOPE:
            distinct_values.setdefault((intent, slot), {}).setdefault(normalize_value(value), value)
    return {key: list(values.values()) for key, values in distinct_values.items()}


def sample_examples(automaton: Automaton) -> dict[str, list[str]]:
    """Return up to `MAX_EXAMPLES_PER_INTENT` distinct sentences for each intent, shortest first.

    The sentences are the templates' written text, and are the same on every call.
    """
    sampler = SentenceSampler(automaton, create_rng("examples"))
    examples = {}
    for intent in dict.fromkeys(command.intent for command in automaton.ends.values()):
        distinct_texts = list(dict.fromkeys(sampler.sample_written_text(intent) for _ in range(SAMPLES_PER_INTENT)))
        examples[intent] = sorted(distinct_texts[:MAX_EXAMPLES_PER_INTENT], key=len)
    return examples


def complete_sentence(automaton: Automaton, prefix: Words, preferred_words: Collection[str] = ()) -> Words:
    """Extend `prefix` to a sentence, taking one of `preferred_words` where possible and otherwise the first arc."""
    words, paths = list(prefix), automaton.consume_words(prefix)
    while not automaton.get_parses(paths):
        outside_fillers = [path for path in paths if not (path.caller and path.caller.is_relaxed)]
        labels, filler_labels = (
            [arc.input_label for path in group for arc in automaton.arcs[path.state] if arc.input_label]
            for group in (outside_fillers, paths)
        )
        words.append(next((label for label in labels if label in preferred_words), (labels or filler_labels)[0]))
        paths = automaton.step(paths, words[-1])
    return tuple(words)
