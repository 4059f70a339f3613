"""Converting a home's names and sentence triggers to the lists of a context."""

import re
from typing import Any

from ...runtime.grammar.triggers import MAX_TRIGGER_SENTENCES, TRIGGERS_KEY, expand_trigger
from .home import Home

TEMPLATE_SYNTAX = re.compile(r"[][(){}<>|;\\]")


def build_lists(home: Home, language: str) -> tuple[dict[str, Any], list[str]]:
    """Return the lists by name, and a notice for each trigger that is omitted."""
    lists: dict[str, Any] = {
        key: [
            {"in": TEMPLATE_SYNTAX.sub(r"\\\g<0>", name.text), "out": name.value, "context": name.context}
            for name in names
        ]
        for key, names in home.lists.items()
    }
    notices, remaining_count = [], MAX_TRIGGER_SENTENCES
    for template in home.triggers or ():
        try:
            if (sentence_count := len(expand_trigger(template, language))) > remaining_count:
                raise ValueError(f"the triggers exceed the limit of {MAX_TRIGGER_SENTENCES:,} sentences")
        except ValueError as error:
            notices.append(f"skipped the sentence trigger {template[:80]!r}: {error}")
        else:
            remaining_count -= sentence_count
            lists.setdefault(TRIGGERS_KEY, []).append(template)
    return lists, notices
