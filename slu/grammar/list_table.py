"""The lists that a grammar's templates use, each expanded once, and the distinct calls to them."""

from dataclasses import dataclass, field, replace

from hassil import ListReference

from slu.grammar.references import INLINE_RANGE_PATTERN, get_list_name, resolve_list
from slu.grammar.templates import Template, get_rule_texts
from slu.runtime.grammar.list_expansion import ListExpander
from slu.runtime.grammar.list_reading import NumberRange
from slu.runtime.grammar.lists import ExpandedList, ListCall


@dataclass
class ListTable:
    """`lists` has each shared list under its name, which is in `list_names`, and any other under a generated key."""

    expander: ListExpander
    lists: dict[str, ExpandedList] = field(default_factory=dict)
    list_names: set[str] = field(default_factory=set)
    calls: dict[int, ListCall] = field(default_factory=dict)
    _call_indices: dict[str, int] = field(default_factory=dict)
    _anonymous_keys: dict[object, str] = field(default_factory=dict)

    def add_reference(self, reference: ListReference, template: Template) -> int:
        """Return the index in `calls` for the valid `reference`."""
        key = get_list_name(reference)
        definition = resolve_list(reference, template, template.pattern.location)
        assert definition is not None
        is_shared = key not in template.local_lists and not INLINE_RANGE_PATTERN.fullmatch(key)
        if is_shared:
            self.list_names.add(key)
        else:
            identity = definition if isinstance(definition, NumberRange) else id(definition)
            key = self._anonymous_keys.setdefault(identity, f"{key}|{len(self._anonymous_keys)}")
        if key not in self.lists:
            self.lists[key] = self.expander.expand_list(definition, get_rule_texts(template.rules))
        if is_shared or any(self.lists[key].contexts):
            return self._add_call(ListCall(key, template.required_context, template.excluded_context))
        return self._add_call(ListCall(key))

    def derive_call(self, call_index: int, **changes: list[str]) -> int:
        """Return the index of the call at `call_index` with the fields in `changes` replaced."""
        return self._add_call(replace(self.calls[call_index], **changes))  # type: ignore[arg-type]

    def _add_call(self, call: ListCall) -> int:
        index = self._call_indices.setdefault(repr(call), len(self._call_indices) + 1)
        self.calls[index] = call
        return index
