"""Wildcard slots. For one clip, a wildcard is a list of the free transcript's word spans.

The search and rejection then treat it as any other list. The rest of the sentence is its carrier.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..grammar.automaton import Automaton, ListEntry, Parse, Words
from ..grammar.command import Command
from ..grammar.dynamic import DynamicGrammar
from ..grammar.normalization import normalize_words
from .config import WildcardConfig
from .spelling import Orthography, is_number, split_terms
from .transducer_nbest import TransducerHypothesis
from .transducer_search import FreeTranscript


class Span(NamedTuple):
    """A wildcard's characters in the transcript."""

    start: int
    end: int


class Carrier(NamedTuple):
    """A hypothesis and the transcript without the `spans` of their wildcards."""

    hypothesis: TransducerHypothesis
    transcript: FreeTranscript
    spans: Sequence[Span]
    starts_with_wildcard: bool


def list_spans(transcript: str, orthography: Orthography, config: WildcardConfig) -> list[ListEntry]:
    """Return an entry for each distinct span of `transcript` that has more than articles and fillers."""
    terms, entries = list(split_terms(transcript)), dict[Words, ListEntry]()
    meaningful_starts = [term.start for term in orthography.normalize(transcript)]
    for index, first in enumerate(terms if len(terms) <= config.max_transcript_words else ()):
        min_end = next((start for start in meaningful_starts if start >= first.start), len(transcript))
        words: Words = ()
        for last in terms[index:]:
            words += orthography.verbalize_term(last.text)
            if last.end > min_end:
                text = transcript[first.start : last.end]
                entries.setdefault(words, ListEntry(words, text, text))
    return list(entries.values())


def get_wildcard_texts(parse: Parse) -> list[str]:
    slots = dict(parse.command.slots)
    return [str(slots[name]) for name in parse.wildcard_slots if name in slots]


def extract_carrier(hypothesis: TransducerHypothesis, transcript: FreeTranscript, orthography: Orthography) -> Carrier:
    """Remove the wildcards' words from both, and from their scores all but each wildcard's mean for a word.

    Free text is as uncertain as it is long, which says nothing about the carrier.
    """
    words, text, starts_with_wildcard, gain = list(hypothesis.words), transcript.text, False, 0.0
    spans: list[Span] = []
    for value in get_wildcard_texts(hypothesis.parse):
        span_words = _to_words(value, orthography)
        index = next((i for i in range(len(words)) if tuple(words[i : i + len(span_words)]) == span_words), None)
        match = re.search(rf"(?<![^\W\d]){re.escape(value)}(?![^\W\d])", text)
        if index is None or match is None:  # Two wildcards took the same span, which the comparison then rejects.
            continue
        starts_with_wildcard |= not spans and not orthography.normalize(" ".join(words[:index]))
        del words[index : index + len(span_words)]
        start, end = match.span()
        text = text[:start] + " " * (end - start) + text[end:]
        gain -= sum(transcript.character_scores[start:end]) * (1 - 1 / len(span_words))
        spans.append(Span(start, end))
    return Carrier(
        hypothesis._replace(words=tuple(words), score=hypothesis.score + gain),
        transcript._replace(text=text, score=transcript.score + gain),
        spans,
        starts_with_wildcard,
    )


def has_invalid_span(carrier: Carrier, transcript: str, orthography: Orthography) -> bool:
    """Return whether a wildcard may negate or retract the sentence, or has only the words of a misheard carrier."""
    empty_words = {*orthography.function_words, *orthography.polarity_words}
    for text in (transcript[span.start : span.end] for span in carrier.spans):
        words = {term.text for term in orthography.normalize(text)}
        has_negation = not words.union(term.text for term in split_terms(text)).isdisjoint(orthography.negation_words)
        if has_negation or words <= empty_words:
            return True
    return False


def is_distinctive(carrier: Carrier, orthography: Orthography, config: WildcardConfig) -> bool:
    """Return whether the carrier is rare enough in conversation to mark a command, as "play" is and "what is" is not.

    A wildcard at the start accepts anything before the carrier, so that needs more letters.
    """
    terms = orthography.normalize(" ".join(carrier.hypothesis.words))
    words = [term.text for term in terms if not is_number(term.text)]
    letter_count = sum(len(word) for word in words if word not in orthography.function_words)
    if carrier.starts_with_wildcard:
        return letter_count >= config.min_letters_after_wildcard
    return letter_count > 0 or len(words) >= config.min_function_words


def is_command(text: str, grammar: DynamicGrammar) -> bool:
    """Return whether `text` is a sentence without a wildcard."""
    return bool(grammar.automaton.parse(normalize_words(text, grammar.language)))


def has_second_command(
    carrier: Carrier, transcript: str, grammar: DynamicGrammar, filled: Automaton, orthography: Orthography
) -> bool:
    """Return whether another command starts inside a wildcard, after its first word, and ends the transcript.

    `filled` has the wildcard templates. A carrier of one word counts only at the start of a clause.
    """
    terms, conjunctions = list(split_terms(transcript)), {term.text for term in orthography.normalize("&")}
    for index, term in enumerate(terms[:-1]):
        if not any(span.start < term.start < span.end for span in carrier.spans):
            continue
        if is_command(transcript[term.start :], grammar):
            return True
        previous, words = terms[index - 1], _to_words(transcript[term.start :], orthography)
        starts_clause = previous.text in conjunctions or bool(transcript[previous.end : term.start].strip(" -"))
        for parse in filled.parse(words):
            texts = get_wildcard_texts(parse)
            carrier_length = len(words) - sum(len(_to_words(text, orthography)) for text in texts)
            if not any(map(parse.text.startswith, texts)) and (starts_clause or carrier_length > 1):
                return True
    return False


def move_fillers_out(
    hypothesis: TransducerHypothesis, grammar: DynamicGrammar, orthography: Orthography
) -> TransducerHypothesis:
    """Return `hypothesis` without the fillers at the ends of its wildcards, such as that of "play jazz please"."""
    texts = get_wildcard_texts(hypothesis.parse)
    for text in texts:
        terms = orthography.normalize(text)
        for core in (text[terms[0].start : terms[-1].end], text[: terms[-1].end]) if terms else ():
            if core != text:
                new_texts = [core if other == text else other for other in texts]
                entries = [ListEntry(_to_words(new_text, orthography), new_text, new_text) for new_text in new_texts]
                for parse in grammar.fill_wildcards(entries).parse(hypothesis.words):
                    if _get_carrier_command(parse) == _get_carrier_command(hypothesis.parse):
                        return hypothesis._replace(parse=parse)
    return hypothesis


def select_best_spans(nbest: Sequence[TransducerHypothesis]) -> list[TransducerHypothesis]:
    """Keep the best of the hypotheses that differ only in their wildcards, since the others skip some word."""
    best_by_carrier: dict[Command, TransducerHypothesis] = {}
    for hypothesis in nbest:
        best_by_carrier.setdefault(_get_carrier_command(hypothesis.parse), hypothesis)
    return list(best_by_carrier.values())


def _get_carrier_command(parse: Parse) -> Command:
    slots = tuple((name, value) for name, value in parse.command.slots if name not in parse.wildcard_slots)
    return Command(parse.command.intent, slots)


def _to_words(text: str, orthography: Orthography) -> Words:
    """Return the input labels of a wildcard's `text`. A number has the same labels as in a carrier."""
    return tuple(word for term in split_terms(text) for word in orthography.verbalize_term(term.text))
