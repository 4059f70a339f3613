"""A grammar whose lists can be replaced, and whose wildcards can be filled, at run time."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from ..context import ContextError, validate_names
from .automaton import Automaton, ListEntry
from .builder import MAX_BUILD_STEPS, AutomatonBuilder, StepCounter, StepLimitError
from .linking import Linker, Skeleton
from .lists import ExpandedList, has_keyword
from .relaxation import OptionalWords, add_relaxed_arcs

WILDCARD_PLACEHOLDER = "{any words}"


def format_placeholder(list_name: str) -> str:
    return f"{{{list_name}}}"


@dataclass(frozen=True, eq=False)
class DynamicGrammar:
    """Immutable and thread-safe.

    `automaton` is closed: it has no path through a wildcard or an empty list, and no dead end. `list_names` are the
    keys of `lists` that a context may replace. `rules` has the text of each rule, for the templates of new values.
    """

    automaton: Automaton = field(repr=False)
    language: str
    list_names: frozenset[str]
    skeleton: Skeleton = field(repr=False)
    lists: Mapping[str, ExpandedList] = field(repr=False)
    rules: Mapping[str, str] = field(repr=False)
    optional_words: OptionalWords = field(repr=False)

    @property
    def has_wildcards(self) -> bool:
        """Whether any sentence with a wildcard can match, given the current lists."""
        return bool(self._wildcard_paths[0].ends)

    def replace_lists(self, lists: Mapping[str, object]) -> "DynamicGrammar":
        """Return a grammar with the JSON definitions in `lists`, by name. An invalid one raises `ContextError`."""
        if not lists:
            return self
        from .context_lists import expand_context_list  # These import hassil, which nothing else needs at run time.
        from .triggers import TRIGGERS_KEY, add_triggers

        grammar, lists, counter, expanded_lists = self, dict(lists), StepCounter(), {}
        if TRIGGERS_KEY in lists:
            grammar = replace(self, skeleton=add_triggers(self.skeleton, lists.pop(TRIGGERS_KEY), self.language))
            expanded_lists[TRIGGERS_KEY] = ExpandedList(is_wildcard=True)
        validate_names("context.lists", lists, self.list_names, "a list of this model")
        key = "context.lists"
        try:
            for name, definition in lists.items():
                key = f"context.lists.{name}"
                expanded_lists[name] = expand_context_list(name, definition, self.rules, self.language, counter)
            key = "context.lists"
            return grammar.replace_expanded_lists(expanded_lists, StepCounter())
        except StepLimitError:
            raise ContextError(
                f"{key}: the values exceed the limit of {MAX_BUILD_STEPS:,} build steps; use fewer or shorter values"
            ) from None

    def replace_expanded_lists(
        self, lists: Mapping[str, ExpandedList], counter: StepCounter | None = None
    ) -> "DynamicGrammar":
        lists = {**self.lists, **lists}
        builder = Linker(self.skeleton, lists, counter).link_closed_paths()
        add_relaxed_arcs(builder, self.optional_words.exclude_commands(builder.to_automaton()))
        return replace(self, automaton=builder.to_automaton(), lists=lists)

    def fill_wildcards(self, entries: Sequence[ListEntry]) -> Automaton:
        """Return an automaton of only the sentences that have a wildcard, each wildcard being the list `entries`."""
        base, roots = self._wildcard_paths
        builder = replace(base, arcs=list(base.arcs), values=dict(base.values), context_slots=dict(base.context_slots))
        for keywords, root in roots.items():
            builder.arcs[root] = []
            builder.add_list(
                (entry for entry in entries if entry.words and (not keywords or has_keyword(entry.text, keywords))),
                root,
            )
        return builder.to_automaton()

    @cached_property
    def _wildcard_paths(self) -> tuple[AutomatonBuilder, Mapping[tuple[str, ...], int]]:
        """The sentences with a wildcard, and the roots of the wildcards' empty tries. Neither is modified later."""
        linker = Linker(self.skeleton, self.lists)
        builder = linker.link_wildcard_paths()
        add_relaxed_arcs(builder, self.optional_words.exclude_commands(self.automaton))
        return builder, linker.wildcard_roots

    def build_outline(self) -> Automaton:
        """Return every sentence, with a placeholder as the one value of each wildcard and each empty list."""
        lists = dict(self.lists)
        for key, slot_list in self.lists.items():
            if not slot_list.entries:
                text = WILDCARD_PLACEHOLDER if slot_list.is_wildcard else format_placeholder(key)
                lists[key] = ExpandedList.from_entries([ListEntry((text,), text, text)])
        return Linker(self.skeleton, lists).link_closed_paths().to_automaton()

    def to_dict(self) -> dict[str, Any]:
        """Return all but `automaton`, which a stored model has anyway."""
        return {
            "language": self.language,
            "list_names": sorted(self.list_names),
            "skeleton": self.skeleton.to_dict(),
            "lists": {key: vars(slot_list) for key, slot_list in self.lists.items()},
            "rules": self.rules,
            "optional_words": asdict(self.optional_words),
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any], automaton: Automaton) -> "DynamicGrammar":
        return cls(
            automaton,
            fields["language"],
            frozenset(fields["list_names"]),
            Skeleton.from_dict(fields["skeleton"]),
            {key: ExpandedList.from_dict(slot_list) for key, slot_list in fields["lists"].items()},
            fields["rules"],
            OptionalWords(**fields["optional_words"]),
        )
