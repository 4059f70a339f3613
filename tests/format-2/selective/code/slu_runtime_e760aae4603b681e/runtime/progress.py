"""How far through a sentence a speaker has come, which says how long to wait for more."""

from enum import Enum, auto

from .automaton import Automaton
from .candidates import NARROW, POOR_FIT, favouring_phonemes, frames_of
from .graph import Floats
from .search import Words, beginnings, finished
from .sounds import Sounds

SLURRED = 0.12  # The share of its sounds that a real beginning may leave unexplained. Other talk leaves about a third.


class Progress(Enum):
    CLOSED = auto()  # a whole sentence that nothing but a filler can follow
    OPEN = auto()  # a whole sentence, or near one, that may go on
    BEGUN = auto()  # the start of a sentence
    OTHER = auto()  # not even that


def of_sentence(automaton: Automaton, words: Words) -> Progress:
    paths = [path for path in automaton.follow(words) if not (path.caller and path.caller.loose)]
    return Progress.OPEN if any(arc.said for path in paths for arc in automaton.arcs[path.state]) else Progress.CLOSED


def of_refused(sounds: Sounds, logits: Floats) -> Progress:
    """By how well any beginning of a sentence fits the phoneme head's (frames, phonemes)."""
    frames, free_path, no_words = favouring_phonemes(frames_of(logits))
    scores = beginnings(sounds, frames, *NARROW)
    best = max(scores.values())
    if free_path - best > POOR_FIT + SLURRED * (free_path - no_words):
        return Progress.OTHER
    whole = any(score > best - POOR_FIT for score in finished(scores).values())
    return Progress.OPEN if whole else Progress.BEGUN
