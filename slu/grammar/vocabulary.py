"""The words of a grammar, with their written forms."""

from dataclasses import dataclass, field

from slu.runtime.grammar.automaton import Automaton
from slu.runtime.grammar.normalization import verbalize_text


@dataclass
class Vocabulary:
    """`spellings` maps each lowercase word to its written form, such as `TV`."""

    language: str
    spellings: dict[str, str] = field(default_factory=dict)
    _words_by_text: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def register_words(self, text: str) -> tuple[str, ...]:
        """Return the lowercase spoken words of `text`, and record their spellings."""
        if text not in self._words_by_text:
            self._words_by_text[text] = tuple(map(self.register_spelling, verbalize_text(text, self.language)))
        return self._words_by_text[text]

    def register_spelling(self, written_word: str) -> str:
        """Record `written_word`, unless it has capitals and the word has a spelling. Return it in lowercase."""
        word = written_word.lower()
        if written_word.islower() or word not in self.spellings:
            self.spellings[word] = written_word
        return word

    def select_spellings(self, automaton: Automaton) -> dict[str, str]:
        """Return the spellings of the words that `automaton` can consume."""
        states = automaton.find_reachable_states(enter_lists=True)
        words = {arc.input_label for state in states for arc in automaton.arcs[state]}
        return {word: written_word for word, written_word in self.spellings.items() if word in words}
