"""Compilation of templates to an automaton over words, without enumerating their sentences."""

from collections.abc import Sequence

from slu.grammar.constraints import apply_constraints, find_repeated_slots
from slu.grammar.list_table import ListTable
from slu.grammar.references import validate_references
from slu.grammar.template_arcs import TemplateArcs, TemplateCompiler
from slu.grammar.template_graph import START_NODE
from slu.grammar.templates import Priority, Template
from slu.grammar.vocabulary import Vocabulary
from slu.runtime.grammar.automaton import START_STATE, Arc
from slu.runtime.grammar.builder import MAX_BUILD_STEPS, AutomatonBuilder, StepCounter, StepLimitError
from slu.runtime.grammar.linking import Skeleton
from slu.runtime.grammar.list_expansion import ListExpander

MAX_SENTENCE_WORDS = 40
MAX_BUILT_IN_STEPS = 10_000_000  # apart from the users' own limit


class Compiler:
    """Compiles templates to a `Skeleton` and its lists. An invalid template appends messages to `errors` instead.

    `end_locations` maps the final state of each user's template to its file and line.
    """

    def __init__(self, language: str, errors: list[str], notices: list[str]) -> None:
        self._errors, self._notices = errors, notices
        self._builder, self._counter, self._built_in_counter = (
            AutomatonBuilder(),
            StepCounter(),
            StepCounter(MAX_BUILT_IN_STEPS),
        )
        self._merged_states: dict[object, int] = {}
        self.vocabulary = Vocabulary(language)
        self.table = ListTable(ListExpander(language, self.vocabulary.register_words, self._counter, errors, notices))
        self.end_locations: dict[int, str] = {}

    def get_skeleton(self) -> Skeleton:
        return Skeleton(self._builder.to_automaton(), self.table.calls)

    def add_templates(self, templates: Sequence[Template]) -> None:
        valid_templates = []
        for template in templates:
            if reference_errors := validate_references(template, self._notices):
                self._errors += reference_errors
            else:
                valid_templates.append(template)
        for template in valid_templates:
            try:
                self._add_template(template)
            except StepLimitError:
                self._errors.append(
                    f"{template.pattern.location}: the automaton exceeds the limit of {MAX_BUILD_STEPS:,} build steps; "
                    "shorten permutations and nested rules, or move alternatives into a list"
                )
                return

    def _add_template(self, template: Template) -> None:
        is_built_in = template.priority is Priority.BUILT_IN
        count_steps = (self._built_in_counter if is_built_in else self._counter).count_steps
        arcs = TemplateCompiler(template, self.vocabulary, self.table, count_steps).compile_arcs()
        repeated_slots = find_repeated_slots(arcs)
        if not is_built_in:
            self._validate_template(template.pattern.location, arcs, repeated_slots)
        if repeated_slots or template.keywords:
            arcs = apply_constraints(arcs, repeated_slots, template.keywords, self.table, count_steps)
            arcs.prune_dead_arcs()
        self._merge_template(template, arcs)

    def _validate_template(self, location: str, arcs: TemplateArcs, repeated_slots: dict[str, bool]) -> None:
        max_length = arcs.prune_dead_arcs()
        if not max_length:
            self._errors.append(f"{location}: the phrase has no words")
        elif max_length > MAX_SENTENCE_WORDS:
            self._errors.append(
                f"{location}: the phrase has up to {max_length} words, over the limit of {MAX_SENTENCE_WORDS} words"
            )
        for slot, is_unavoidable in repeated_slots.items():
            if is_unavoidable:
                self._errors.append(
                    f"{location}: the slot {slot!r} is filled twice, and would lose its first value; "
                    f"give each its own name, such as `{slot}1` and `{slot}2`"
                )
            else:
                self._notices.append(f"{location}: the sentences that fill the slot {slot!r} twice are left out")

    def _merge_template(self, template: Template, template_arcs: TemplateArcs) -> None:
        """Add the arcs to the builder. States with the same incoming edges are merged, so templates share prefixes."""
        builder, merged_states = self._builder, self._merged_states
        # Ordered sets of edges: one of the builder's states, and the fields of an arc but for its target.
        incoming_edges: dict[int, dict[tuple[int, tuple], None]] = {START_NODE: {}}
        for state in template_arcs.sort_states():
            is_final = state in template_arcs.final_states
            key = frozenset(incoming_edges[state]), (template.command, template.priority) if is_final else None
            merged_state = START_STATE if state == START_NODE else merged_states.get(key)
            if merged_state is None:
                merged_state = merged_states[key] = builder.add_state()
                for source, fields in incoming_edges[state]:
                    builder.arcs[source].append(Arc(merged_state, *fields))
            if is_final:
                builder.ends[merged_state] = template.command
                if template.priority is not None:
                    builder.priorities[merged_state] = int(template.priority)
                if template.priority is not Priority.BUILT_IN:
                    self.end_locations.setdefault(merged_state, template.pattern.location)
            for arc in template_arcs.arcs[state]:
                incoming_edges.setdefault(arc.target, {})[merged_state, arc[1:]] = None
