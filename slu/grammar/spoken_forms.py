"""Telling speech synthesis and the phoneme lexicon how a grammar's words are spoken, where spelling misleads them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from slu.grammar.loading import Grammar
from slu.runtime.decoding.spelling import fold_text
from slu.runtime.grammar.automaton import Arc, Automaton
from slu.runtime.grammar.normalization import INITIALISM, get_base_language, normalize_words, verbalize_text

LETTER_A = "eigh"  # eSpeak NG takes the letter for the article, and says this as its name.


class Occurrence(NamedTuple):
    """Consecutive arcs from `source` to `target`, with their joined `output_text` and total `literal_length`."""

    source: int
    target: int
    output_text: str
    literal_length: int


class PhraseIndex:
    """Finds a sequence of words in the templates and list values of `automaton`."""

    def __init__(self, automaton: Automaton) -> None:
        self._automaton = automaton.strict
        self._occurrences_by_word: dict[str, list[Occurrence]] = {}
        for source, arcs in enumerate(self._automaton.arcs):
            for arc in arcs:
                occurrence = Occurrence(source, arc.target, arc.output_text, arc.literal_length)
                self._occurrences_by_word.setdefault(arc.input_label, []).append(occurrence)

    def find_occurrences(self, words: Sequence[str]) -> list[Occurrence]:
        occurrences = self._occurrences_by_word.get(words[0], [])
        for word in words[1:]:
            occurrences = [
                Occurrence(source, arc.target, text + arc.output_text, length + arc.literal_length)
                for source, target, text, length in occurrences
                for arc in self._automaton.get_arcs_by_label(target).get(word, ())
            ]
        return occurrences

    def ends_phrase(self, state: int) -> bool:
        """Return whether a sentence or a list value can end at `state`."""
        automaton = self._automaton
        return state in automaton.ends or any(arc.target in automaton.values for arc in automaton.arcs[state])

    def find_meanings(self, state: int) -> set[str]:
        """Return a description of each command or list value that a path from `state` can complete."""
        ends, values = self._automaton.ends, self._automaton.values
        return {
            str(ends[other]) if other in ends else repr(values[other])
            for other in self._automaton.find_reachable_states(state)
            if other in ends or other in values
        }


def add_spoken_forms(grammar: Grammar) -> Grammar:
    """Return `grammar` with the `spellings` and the paths that make its words sound as they do in a sentence.

    Each spoken form in its lexicon becomes a path beside the written form's, with the same output. A written form of
    one word is itself pronounced as its first spoken form.
    """
    language = grammar.language
    texts = {arc.output_text for arcs in grammar.automaton.arcs for arc in arcs}
    spellings = {**grammar.spellings, **_spell_initialisms(texts, grammar.spellings)}
    entries = [*grammar.lexicon.items(), *(_respell_letter_a(texts) if get_base_language(language) == "en" else ())]
    if not entries:
        return replace(grammar, spellings=spellings, all_spellings={**grammar.all_spellings, **spellings})

    index, arcs = PhraseIndex(grammar.automaton), list(map(list, grammar.automaton.arcs))
    for written, spoken_forms in entries:
        written_words = normalize_words(written, language)
        if not (occurrences := index.find_occurrences(written_words)):
            continue
        for spoken in spoken_forms:
            words = normalize_words(spoken, language)
            spellings = dict(zip(words, verbalize_text(spoken, language), strict=True)) | spellings
            existing_spans = {occurrence[:2] for occurrence in index.find_occurrences(words)}
            for occurrence in occurrences:
                if occurrence[:2] not in existing_spans:
                    _add_path(arcs, occurrence, words)
        if len(written_words) == 1:
            spellings[written_words[0]] = " ".join(verbalize_text(spoken_forms[0], language))
    automaton = replace(grammar.automaton, arcs=arcs)
    return replace(
        grammar,
        automaton=automaton,
        dynamic=replace(grammar.dynamic, automaton=automaton),
        spellings=spellings,
        all_spellings={**grammar.all_spellings, **spellings},
    )


def get_written_spellings(grammar: Grammar) -> dict[str, str]:
    """Return each word as a transcript has it, without the respellings of `add_spoken_forms`."""
    spellings = {
        word: text.replace(".", "") if fold_text(text).isalpha() else text
        for word, text in grammar.all_spellings.items()
    }
    for written in grammar.lexicon:
        if len(words := verbalize_text(written, grammar.language)) == 1 and words[0].lower() in spellings:
            spellings[words[0].lower()] = words[0]
    return spellings


def _add_path(arcs: list[list[Arc]], occurrence: Occurrence, words: Sequence[str]) -> None:
    target = occurrence.target
    for word in reversed(words[1:]):
        arcs.append([Arc(target, word)])
        target = len(arcs) - 1
    arcs[occurrence.source].append(
        Arc(target, words[0], occurrence.output_text, literal_length=occurrence.literal_length)
    )


def _spell_initialisms(texts: set[str], spellings: Mapping[str, str]) -> dict[str, str]:
    """Return `A.M.` for the word of `a.m.`, since eSpeak NG would read `AM` as one syllable."""
    words = {match[::2].lower() for text in texts for match in INITIALISM.findall(text)}
    return {word: f"{'.'.join(word.upper())}." for word in words if spellings.get(word, "").isupper()}


def _respell_letter_a(texts: set[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield a lexicon entry for each name with the letter A, such as `Lamp A`."""
    for text in sorted(texts):
        if len(tokens := text.split()) > 1 and "A" in tokens:
            yield text, [" ".join(LETTER_A if token == "A" else token for token in tokens)]
