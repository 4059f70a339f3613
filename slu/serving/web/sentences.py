"""Matching a typed or transcribed sentence against the served model's grammar."""

from dataclasses import dataclass
from functools import cached_property

from ...runtime.artifact.files import StoredModel
from ...runtime.context import Context
from ...runtime.grammar.automaton import Automaton, Parse
from ...runtime.grammar.dynamic import DynamicGrammar
from ...runtime.grammar.normalization import normalize_words
from ...runtime.grammar.parsing import parse_text
from ...runtime.grammar.traversal import sample_examples

MAX_NEXT_WORDS = 12


@dataclass(frozen=True)
class SentenceParser:
    """`automaton` is None for a classifier, which then matches no sentence. `grammar` is None without a transducer."""

    automaton: Automaton | None
    grammar: DynamicGrammar | None
    language: str

    @classmethod
    def from_model(cls, model: StoredModel, context: Context) -> "SentenceParser":
        grammar = model.grammar.replace_lists(context.lists) if model.grammar else None
        return cls(grammar.automaton if grammar else model.automaton, grammar, model.card.provenance.language or "en")

    @cached_property
    def examples(self) -> dict[str, list[str]]:
        """A few sentences by intent, `out_of_scope` included."""
        automaton = self.grammar.build_outline() if self.grammar else self.automaton
        return sample_examples(automaton) if automaton else {}

    def parse_text(self, text: str) -> list[Parse]:
        return parse_text(text, self.language, self.automaton, self.grammar) if self.automaton else []

    def list_next_words(self, text: str) -> list[str]:
        """Return the words that can follow `text` or, if it does not end in a space, complete its last word."""
        if not self.automaton:
            return []
        automaton, words = self.automaton.strict, normalize_words(text, self.language)
        prefix = words.pop() if words and not text[-1].isspace() else ""
        labels = {label for path in automaton.consume_words(words) for label in automaton.get_arcs_by_label(path.state)}
        return sorted(label for label in labels if label[:1].isalnum() and label.startswith(prefix))[:MAX_NEXT_WORDS]
