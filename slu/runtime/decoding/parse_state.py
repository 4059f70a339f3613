"""How far through a sentence a speaker is, which sets the endpointer's timeout."""

from enum import Enum, auto

from ..grammar.automaton import Automaton, Words


class ParseState(Enum):
    COMPLETE = auto()  # a sentence that only a filler can follow
    EXTENDABLE = auto()  # a sentence, or nearly one, that may continue
    PARTIAL = auto()  # the start of a sentence
    OUT_OF_GRAMMAR = auto()


def get_sentence_state(automaton: Automaton, words: Words) -> ParseState:
    """Return whether the sentence `words` is `COMPLETE` or `EXTENDABLE`."""
    paths = [path for path in automaton.consume_words(words) if not (path.caller and path.caller.is_relaxed)]
    can_continue = any(arc.input_label for path in paths for arc in automaton.arcs[path.state])
    return ParseState.EXTENDABLE if can_continue else ParseState.COMPLETE
