"""The intents and slot values that one model supports and another does not."""

from typing import NamedTuple

from slu.runtime.artifact.files import StoredModel
from slu.runtime.grammar.command import Command, normalize_value
from slu.runtime.grammar.dynamic import WILDCARD_PLACEHOLDER, format_placeholder
from slu.runtime.grammar.traversal import list_slot_values


class Capability(NamedTuple):
    """An intent, or one value of one of its slots. The value of a wildcard or an empty list is its placeholder."""

    intent: str
    slot: str = ""
    value: str = ""

    def is_used_by(self, command: Command) -> bool:
        if self.value == WILDCARD_PLACEHOLDER:
            return command.intent == self.intent and self.slot in dict(command.key)
        return command.intent == self.intent and (not self.slot or (self.slot, self.value) in command.key)


def find_lost_capabilities(old_model: StoredModel, new_model: StoredModel) -> dict[Capability, str]:
    """Return the description of each capability that only `old_model` has. A lost intent's slots are not listed."""
    retained = set(_list_capabilities(new_model))
    if new_model.grammar:  # A context can also fill a list that has gained values.
        slots = {(intent, slot) for intent, slot, _ in retained if slot}
        placeholders = [normalize_value(format_placeholder(name)) for name in new_model.grammar.list_names]
        retained |= {Capability(intent, slot, value) for intent, slot in slots for value in placeholders}
    return {
        capability: description
        for capability, description in _list_capabilities(old_model).items()
        if capability not in retained
        and capability._replace(value=WILDCARD_PLACEHOLDER) not in retained
        and (not capability.slot or Capability(capability.intent) in retained)
    }


def _list_capabilities(model: StoredModel) -> dict[Capability, str]:
    capabilities = {Capability(intent): intent for intent in model.card.intents}
    automaton = model.grammar.build_outline() if model.grammar else model.automaton
    slot_values = list_slot_values(automaton) if automaton else {}
    for (intent, slot), values in slot_values.items():
        capabilities |= {
            Capability(intent, slot.casefold(), normalize_value(value)): f"{intent} with {slot}={value}"
            for value in values
        }
    return capabilities
