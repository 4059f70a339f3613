"""`slu info`: what a model understands, how far it can be trusted, and where it came from."""

import textwrap
from collections.abc import Sequence

from ..runtime.catalogue import examples, slot_values
from ..runtime.command import Value
from ..runtime.stored import StoredModel
from ..runtime.summary import certificate_note, summary

WIDTH = 100
VALUES_SHOWN = 12


def describe(model: StoredModel) -> str:
    prose = [f"{model.card.provenance.name}: {summary(model)}", certificate_note(model.card), _origin(model)]
    return "\n\n".join([*(textwrap.fill(paragraph, WIDTH) for paragraph in prose), _understood(model)])


def _origin(model: StoredModel) -> str:
    provenance = model.card.provenance
    speech = "SYNTHETIC speech, which proves nothing about real people" if provenance.synthetic_speech else "recordings"
    facts = {
        "language": provenance.language,
        "recordings in training": len(provenance.trained_digests),
        "data fingerprint": provenance.data_fingerprint,
        "MLflow run": provenance.run_id,
    }
    known = "; ".join(f"{name} {value}" for name, value in facts.items() if value is not None)
    return f"Origin: {known}. It was tested on {speech}."


def _understood(model: StoredModel) -> str:
    automaton = model.sentences.automaton if model.sentences else None
    sentences, slots = (examples(automaton), slot_values(automaton)) if automaton else ({}, {})
    lines = []
    for intent in model.card.intents:
        lines += [intent, *(f'  "{text}"' for text in sentences.get(intent, ()))]
        lines += [f"  {slot}: {_listed(values)}" for (owner, slot), values in slots.items() if owner == intent]
    return "\n".join(lines)


def _listed(values: Sequence[Value]) -> str:
    if len(values) <= VALUES_SHOWN:
        return ", ".join(map(str, values))
    return f"{', '.join(map(str, values[: VALUES_SHOWN - 1]))}, ... {values[-1]} ({len(values)} values)"
