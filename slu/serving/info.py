"""`slu info`: what a model understands, how far it can be trusted, and where it came from."""

import textwrap
from collections.abc import Sequence

from ..runtime.artifact.card import Provenance
from ..runtime.artifact.files import StoredModel
from ..runtime.artifact.summary import describe_certificate, describe_model
from ..runtime.grammar.command import SlotValue
from ..runtime.grammar.traversal import list_slot_values, sample_examples

LINE_WIDTH = 100
MAX_VALUES_SHOWN = 12


def format_model_info(model: StoredModel) -> str:
    card = model.card
    paragraphs = [
        f"{card.provenance.name}: {describe_model(card)}",
        describe_certificate(card),
        _describe_provenance(card.provenance),
    ]
    return "\n\n".join([*(textwrap.fill(paragraph, LINE_WIDTH) for paragraph in paragraphs), _format_intents(model)])


def _describe_provenance(provenance: Provenance) -> str:
    speech = "SYNTHETIC speech, which proves nothing about real people" if provenance.synthetic_speech else "recordings"
    facts = {
        "language": provenance.language,
        "recordings in training": len(provenance.trained_digests),
        "data fingerprint": provenance.data_fingerprint,
        "MLflow run": provenance.run_id,
    }
    known_facts = "; ".join(f"{name} {value}" for name, value in facts.items() if value is not None)
    return f"Origin: {known_facts}. It was tested on {speech}."


def _format_intents(model: StoredModel) -> str:
    automaton = model.grammar.build_outline() if model.grammar else model.automaton
    examples, slots = (sample_examples(automaton), list_slot_values(automaton)) if automaton else ({}, {})
    lines = []
    for intent in model.card.intents:
        lines += [intent, *(f'  "{text}"' for text in examples.get(intent, ()))]
        lines += [f"  {slot}: {_format_values(values)}" for (owner, slot), values in slots.items() if owner == intent]
    if model.grammar and model.grammar.list_names:
        list_names = ", ".join(sorted(model.grammar.list_names))
        lines += ["", textwrap.fill(f"A context may replace these lists: {list_names}.", LINE_WIDTH)]
    return "\n".join(lines)


def _format_values(values: Sequence[SlotValue]) -> str:
    if len(values) <= MAX_VALUES_SHOWN:
        return ", ".join(map(str, values))
    return f"{', '.join(map(str, values[: MAX_VALUES_SHOWN - 1]))}, ... {values[-1]} ({len(values)} values)"
