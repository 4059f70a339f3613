"""Home Assistant's `custom_sentences` layout. Files are merged, over its built-in sentences, as it merges them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from slu.grammar.built_in import describe_missing_language, find_built_in_language, read_built_in_document
from slu.grammar.templates import Pattern, Priority, Template, read_pattern
from slu.grammar.text import normalize_intent
from slu.grammar.yaml_document import YamlValue
from slu.runtime.grammar.command import Command
from slu.runtime.grammar.list_reading import VALUE_KEYS, ListDefinition, ListSource, is_literal_name, read_list
from slu.runtime.grammar.lists import REGISTRY_LISTS
from slu.runtime.grammar.patterns import parse_template

# These include the keys that only Home Assistant uses, so that only a misspelled key is reported.
FILE_KEYS = "language intents lists expansion_rules skip_words responses settings".split()
BLOCK_KEYS = """
sentences slots lists expansion_rules requires_context excludes_context response metadata required_keywords
inferred_domain name_domains settings example speech_to_phrase
""".split()
DEFINITION_KEYS = ("lists", "expansion_rules")

Fields = Mapping[str, YamlValue]


@dataclass(frozen=True)
class Sentences:
    """The content of sentence files. `rules` are the ones that all templates share."""

    language: str
    templates: Sequence[Template]
    rules: Mapping[str, Pattern | None] = field(default_factory=dict)
    skip_words: Sequence[str] = ()


def has_home_assistant_layout(root: YamlValue) -> bool:
    """Return whether a key in `FILE_KEYS` has a mapping as its value, which no key of a flat file has."""
    pairs = root.read_pairs("the file") if root.is_mapping else []
    return any(key.node.value in FILE_KEYS and value.is_mapping for key, value in pairs)


class HomeAssistantReader:
    def __init__(self, errors: list[str], notices: list[str]) -> None:
        self._errors, self._notices = errors, notices

    def read_sentences(self, roots: Sequence[YamlValue], language: str, includes_built_ins: bool) -> Sentences:
        """Read the files `roots`, in `language` unless they declare their own.

        Unless `includes_built_ins`, only the built-in lists and rules that the files do not define are used.
        """
        files = [root.read_mapping("the file", FILE_KEYS) for root in roots]
        language = _read_language(files) or language
        if includes_built_ins and not find_built_in_language(language):
            self._errors.append(describe_missing_language(language))
        keys = (*DEFINITION_KEYS, "intents", "skip_words") if includes_built_ins else DEFINITION_KEYS
        built_in = read_built_in_document(language, keys, self._errors).read_mapping("the file")
        lists: dict[str, ListDefinition] = dict.fromkeys(REGISTRY_LISTS, ())
        if includes_built_ins:
            lists |= self._read_lists([built_in, *files])
        else:
            lists |= self._read_lists([built_in]) | self._read_lists(files)
        rules = _read_rules([built_in, *files])
        rules = _create_registry_rules(rules) | rules
        templates = [
            template
            for file in (built_in, *files)
            for intent, definition in _read_mapping_field(file, "intents").items()
            for template in self._read_intent(
                intent, definition, lists, rules, Priority.BUILT_IN if file is built_in else Priority.CUSTOM
            )
        ]
        skip_words = [text for file in (built_in, *files) for text in self._read_texts(file, "skip_words")]
        return Sentences(language, templates, rules, skip_words)

    def _read_intent(
        self,
        intent: str,
        definition: YamlValue,
        lists: Mapping[str, ListDefinition],
        rules: Mapping[str, Pattern | None],
        priority: Priority,
    ) -> list[Template]:
        """Return the templates of `intent`. A block's own lists and rules override the shared `lists` and `rules`."""
        intent = normalize_intent(intent)
        blocks = self._read_items(definition.read_mapping(f"the intent {intent!r}"), "data")
        if not blocks:
            definition.add_error(f"the intent {intent!r} needs `data`, a list of blocks that each have `sentences`")
        templates = []
        for block in blocks:
            fields = block.read_mapping(f"a block of {intent!r}", BLOCK_KEYS if priority is Priority.CUSTOM else ())
            sentences = self._read_items(fields, "sentences")
            if not sentences and priority is Priority.CUSTOM:
                block.add_error(f"a block of {intent!r} has no sentences")
            patterns = [pattern for sentence in sentences if (pattern := read_pattern(sentence, "a sentence"))]
            if not patterns:
                continue
            template = Template(
                patterns[0],
                Command(intent).with_slots(_read_values(fields, "slots").items()),
                lists,
                self._read_lists([fields]),
                {**rules, **_read_rules([fields])},
                _read_values(fields, "requires_context"),
                _read_values(fields, "excludes_context"),
                {keyword.casefold() for keyword in self._read_texts(fields, "required_keywords")},
                priority,
            )
            templates += [replace(template, pattern=pattern) for pattern in patterns]
        return templates

    def _read_lists(self, files: Sequence[Fields]) -> dict[str, ListDefinition]:
        sources: dict[str, list[ListSource]] = {}
        for file in files:
            for name, definition in _read_mapping_field(file, "lists").items():
                sources.setdefault(name, []).append(self._read_list_source(name, definition))
        return {name: read_list(name, list_sources, self._errors) for name, list_sources in sources.items()}

    def _read_list_source(self, name: str, definition: YamlValue) -> ListSource:
        fields = definition.read_mapping(f"the list {name!r}")
        data: dict[str, Any] = {key: fields[key].read_value() for key in ("range", "wildcard") if key in fields}
        items = self._read_items(fields, "values")
        if "values" in fields:
            data["values"] = [self._read_list_value(name, item) for item in items]
        return ListSource(data, fields.get("range", definition).location, [item.location for item in items])

    def _read_list_value(self, list_name: str, item: YamlValue) -> Any:
        if item.is_mapping:
            fields = item.read_mapping("a value", VALUE_KEYS)
            data = {key: value.read_value() for key, value in fields.items() if key != "in"}
            return data | {"in": self._read_spoken_text(fields["in"], "`in`")} if "in" in fields else data
        text = self._read_spoken_text(item, "a value")
        if is_literal_name(list_name, text) and "[" in text:
            self._notices.append(
                f"{item.location}: {text!r} is read as a literal name; for an optional word, write {{in: {text!r}}}"
            )
        value = item.read_value() if text else None
        return {"in": text, "out": value} if isinstance(value, int | float) else text

    def _read_spoken_text(self, value: YamlValue, description: str) -> str:
        text = value.read_text(description, is_phrase=True)
        if text and not value.is_string:
            self._notices.append(
                f"{value.location}: Home Assistant cannot load this line, since its unquoted values are not text to "
                "YAML; put quotes around them"
            )
        return text

    def _read_texts(self, fields: Fields, key: str) -> list[str]:
        return [self._read_spoken_text(item, f"an item of `{key}`") for item in self._read_items(fields, key)]

    def _read_items(self, fields: Fields, key: str) -> list[YamlValue]:
        items = fields[key].read_items() if key in fields else []
        if items and not fields[key].is_sequence:
            self._notices.append(f"{fields[key].location}: Home Assistant cannot load `{key}` unless it is a list")
        return items


def _read_mapping_field(fields: Fields, key: str) -> dict[str, YamlValue]:
    return fields[key].read_mapping(key) if key in fields else {}


def _read_values(fields: Fields, key: str) -> dict[str, Any]:
    return {name: value.read_value() for name, value in _read_mapping_field(fields, key).items()}


def _read_language(files: Sequence[Fields]) -> str | None:
    """Return the first language that `files` declare, and report any different one as an error."""
    declarations = {file["language"].read_text("language"): file["language"] for file in files if "language" in file}
    first_language = next(iter(declarations), None)
    for language in list(declarations)[1:]:
        declarations[language].add_error(
            f"the language is {language!r} here and {first_language!r} elsewhere; train one at a time"
        )
    return first_language


def _read_rules(files: Sequence[Fields]) -> dict[str, Pattern | None]:
    definitions = {name: rule for file in files for name, rule in _read_mapping_field(file, "expansion_rules").items()}
    return {name: read_pattern(definition, "a rule") for name, definition in definitions.items()}


def _create_registry_rules(rules: Mapping[str, Pattern | None]) -> dict[str, Pattern | None]:
    """Return `<name>`, `<area>` and `<floor>`, which many files use and most languages' built-in rules have lost.

    They have no location, which marks them as substitutes.
    """
    article = "[<the>] " if "the" in rules else ""
    texts = {name: f"{article}{{{name}}}" for name in REGISTRY_LISTS}
    return {name: Pattern(parse_template(text), "", text) for name, text in texts.items()}
