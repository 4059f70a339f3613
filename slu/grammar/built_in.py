"""Home Assistant's built-in sentences, from the installed `home-assistant-intents` package."""

from collections.abc import Collection

import home_assistant_intents

from slu.grammar.yaml_document import YamlValue, wrap_data
from slu.runtime.grammar.normalization import get_base_language

BUILT_IN_LOCATION = "Home Assistant's built-in sentences"


def find_built_in_language(language: str) -> str | None:
    """Return the package's name for `language`, such as `pt-BR`, or else for its base language, or else None."""
    names = {name.lower(): name for name in home_assistant_intents.get_languages()}
    return names.get(language.replace("_", "-").lower(), names.get(get_base_language(language)))


def describe_missing_language(language: str) -> str:
    return (
        f"Home Assistant has no built-in sentences for the language {language!r}, only for "
        f"{', '.join(home_assistant_intents.get_languages())}; write the sentences in a file"
    )


def read_built_in_document(language: str, keys: Collection[str], errors: list[str]) -> YamlValue:
    """Return the sections `keys` of the built-in sentences as one file, which is empty if `language` has none."""
    name = find_built_in_language(language)
    document = (home_assistant_intents.get_intents(name) if name else None) or {}
    return wrap_data({key: document[key] for key in keys if key in document}, BUILT_IN_LOCATION, errors)
