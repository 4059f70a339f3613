"""The flat file layout: a mapping from each intent to a list of its phrases."""

from slu.grammar.templates import Template, read_pattern
from slu.grammar.text import normalize_intent
from slu.grammar.yaml_document import YamlValue
from slu.runtime.grammar.command import Command


def read_flat_layout(root: YamlValue) -> list[Template]:
    if not root.is_mapping or not root.node.value:
        root.add_error("the file must map each intent to a list of phrases, such as `lights_on: [turn on the lights]`")
        return []
    templates, seen_intents = [], set()
    for key, value in root.read_pairs("the file"):
        intent = normalize_intent(key.read_text("an intent's name"))
        phrases = value.read_items()
        if not intent:
            key.add_error("the intent has no name")
        elif intent.casefold() in seen_intents:
            key.add_error(f"the intent {intent!r} is listed twice")
        elif not phrases:
            key.add_error(f"the intent {intent!r} has no phrases")
        else:
            patterns = [read_pattern(phrase, "a phrase") for phrase in phrases]
            templates += [Template(pattern, Command(intent)) for pattern in patterns if pattern]
        seen_intents.add(intent.casefold())
    return templates
