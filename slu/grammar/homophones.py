"""Detection of sentences that have the same phonemes and different commands, which no model can distinguish."""

from slu.grammar.ambiguity import Conflict, find_conflicts
from slu.grammar.loading import Grammar
from slu.grammar.pronunciation import get_espeak_language, phonemize_word
from slu.runtime.grammar.automaton import Arc, Automaton


def find_homophones(grammar: Grammar) -> list[str]:
    """Return an error message for each pair of lines with homophonous sentences."""
    return list(map(describe_homophones, find_homophone_conflicts(grammar)))


def find_homophone_conflicts(grammar: Grammar) -> list[Conflict]:
    """Return a conflict for each pair of lines. If the search reaches its limit, the remaining pairs are omitted."""
    return find_conflicts(_build_phoneme_automaton(grammar), grammar.end_locations)[0]


def describe_homophones(conflict: Conflict) -> str:
    _, first, second = conflict
    return (
        f"{second.location}: {second.text!r} sounds the same as {first.text!r} at {first.location}, "
        f"but means {second.command} and not {first.command}; reword one"
    )


def _build_phoneme_automaton(grammar: Grammar) -> Automaton:
    """Replace the word arcs of each state by a trie of their phonemes, in which an epsilon arc ends each word."""
    voice, word_automaton = get_espeak_language(grammar.language), grammar.strict
    arcs = [[arc for arc in state_arcs if not arc.input_label] for state_arcs in word_automaton.arcs]
    children: dict[tuple[int, str], int] = {}
    for source, state_arcs in enumerate(word_automaton.arcs):
        for arc in state_arcs:
            if not arc.input_label:
                continue
            state = source
            for phoneme in phonemize_word(grammar.to_written_form([arc.input_label]), voice):
                if (state, phoneme) not in children:
                    children[state, phoneme] = len(arcs)
                    arcs[state].append(Arc(len(arcs), phoneme))
                    arcs.append([])
                state = children[state, phoneme]
            arcs[state].append(arc._replace(input_label=""))
    return Automaton(arcs, word_automaton.ends, word_automaton.values)
