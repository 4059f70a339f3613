"""The output of `slu check`, and the notices that runs share with it."""

import json
from collections.abc import Sequence

from slu.grammar.loading import Grammar
from slu.grammar.unusual_words import list_pronunciations
from slu.runtime.formatting import format_list
from slu.runtime.grammar.automaton import Parse
from slu.runtime.grammar.command import OUT_OF_SCOPE
from slu.runtime.grammar.traversal import list_slot_values
from slu.tts.language import summarize_notices

MAX_VALUES_SHOWN, MAX_PRONUNCIATIONS_SHOWN = 5, 20
LEXICON_ADVICE = "If one is wrong, respell it in a `lexicon` file, as in `Xiaomi: [shao mee]`."


def format_grammar(grammar: Grammar, uses_transducer: bool) -> str:
    """Return the intents and slots of a valid `grammar`, its pronunciations and its notices."""
    slots_by_intent: dict[str, dict[str, None]] = {intent: {} for intent in grammar.all_intents}
    values_by_slot: dict[str, dict[str, None]] = {}
    for (intent, slot), values in list_slot_values(grammar.dynamic.build_outline()).items():
        slots_by_intent[intent][slot] = None
        values_by_slot.setdefault(slot, {}).update(dict.fromkeys(map(str, values)))
    notices = list(grammar.notices)
    if uses_transducer and (skipped_notice := grammar.describe_skipped_templates()):
        notices.append(skipped_notice)
    if not uses_transducer:
        notices.append(
            f"The transducer lacks {grammar.language!r}, so build refuses it, and trained models are compact."
        )
    sections = {
        "Intents": [f"{intent}: {', '.join(slots)}" if slots else intent for intent, slots in slots_by_intent.items()],
        "Slot values": [
            f"{slot}: {format_list(list(values), MAX_VALUES_SHOWN)}" for slot, values in values_by_slot.items()
        ],
        f"Pronunciations. {LEXICON_ADVICE}": list(map(str, list_pronunciations(grammar))),
        "Notices": notices,
    }
    blocks = ["\n  ".join([title, *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join(
        [*blocks, f"No problems: {len(grammar.all_intents)} intent(s) in the language {grammar.language!r}."]
    )


def format_parses(text: str, parses: Sequence[Parse]) -> str:
    if len(parses) > 1:
        title = f"{text!r} has {len(parses)} meanings, so a model abstains:"
    elif parses[0].command.intent == OUT_OF_SCOPE:
        title = f"{text!r} is listed as a non-command, so a model abstains:"
    else:
        title = f"{text!r} matches:"
    return "\n".join([title, *map(_format_parse, parses)])


def format_mismatch(text: str, nearest: Parse) -> str:
    return f"{text!r} matches nothing. The nearest sentence is:\n{_format_parse(nearest)}"


def list_grammar_notes(grammar: Grammar | None) -> list[str]:
    """Return a report's notes on `grammar`: its notices, and the pronunciations that are not ordinary words."""
    if grammar is None:
        return []
    notes = summarize_notices(grammar)
    if entries := [str(entry) for entry in list_pronunciations(grammar) if entry.phonemes]:
        notes.append(f"Pronunciations: {format_list(entries, MAX_PRONUNCIATIONS_SHOWN)}. {LEXICON_ADVICE}")
    return notes


def _format_parse(parse: Parse) -> str:
    slots = json.dumps(dict(parse.command.slots), ensure_ascii=False)
    return f"  intent: {parse.command.intent}\n  slots: {slots}\n  text: {parse.text}"
