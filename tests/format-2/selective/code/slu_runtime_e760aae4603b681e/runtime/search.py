"""CTC prefix beam search (Hannun et al., 2014), held to what the automaton can say."""

import math
from collections.abc import Sequence
from heapq import nlargest

import numpy as np

from .graph import Floats
from .sounds import Move, Place, Sounds

Words = tuple[str, ...]

BLANK = 0
WORDINGS = 2  # of prefixes that mean the same


class Prefix:
    """Phonemes heard so far. All alignments that spell them add up in this one object."""

    __slots__ = ("children", "last", "meaning", "place", "slot_words", "words")

    def __init__(self, place: Place, last: int = BLANK, words: Words = (), slot_words: Words = ()) -> None:
        self.place, self.last, self.words, self.slot_words = place, last, words, slot_words
        self.meaning = hash((place, slot_words))
        self.children: dict[int, Prefix] = {}

    def extended(self, move: Move) -> "Prefix":
        words, slot_words = self.words, self.slot_words
        if move.after:
            words, slot_words = (*words, move.after.text), slot_words + (move.after.text,) * move.after.in_slot
        child = self.children[id(move)] = Prefix(move.place, move.phoneme, words, slot_words)
        return child


# For each prefix, the probability of its alignments that end in a blank, and of those that end in its last phoneme.
Beam = dict[Prefix, list[float]]


def search(
    sounds: Sounds, probabilities: Floats, width: int, beam: float, wordings: int = WORDINGS
) -> dict[Words, float]:
    """Sentences with their CTC log-likelihoods, from (frames, phonemes). There is always at least one."""
    scores = beginnings(sounds, probabilities, width, beam, wordings)
    return finished(scores) or _completed(sounds, scores, float(np.log(probabilities.min())))


def beginnings(
    sounds: Sounds, probabilities: Floats, width: int, beam: float, wordings: int = WORDINGS
) -> dict[Prefix, float]:
    """The prefixes left after the last frame. Each frame keeps up to `width`, within `beam` nats of the best."""
    live = {Prefix(sounds.junction(sounds.automaton.start())): [1.0, 0.0]}
    log_scale, narrow = 0.0, math.exp(-beam)
    for frame in probabilities.tolist():
        live, best = _pruned(_advanced(live, frame, narrow * frame[BLANK]), width, narrow, wordings)
        log_scale += math.log(best)
    return {prefix: math.log(sum(ends)) + log_scale for prefix, ends in live.items()}


def finished(scores: dict[Prefix, float]) -> dict[Words, float]:
    """Those that are whole sentences."""
    return {
        (*prefix.words, word.text): score + math.log(word.chance)
        for prefix, score in scores.items()
        for word in prefix.place.last_words
    }


def _advanced(live: Beam, frame: Sequence[float], least: float) -> Beam:
    """Each prefix stays as it is, or gains a phoneme if that leaves it more than `least`."""
    following = {
        prefix: [(blank + spoken) * frame[BLANK], spoken * frame[prefix.last]]
        for prefix, (blank, spoken) in live.items()
    }
    for prefix, (blank, spoken) in live.items():
        for move in prefix.place.moves:
            # The same phoneme twice needs a blank between.
            chance = (blank if move.phoneme == prefix.last else blank + spoken) * frame[move.phoneme] * move.chance
            if chance > least:
                child = prefix.children.get(id(move)) or prefix.extended(move)
                following.setdefault(child, [0.0, 0.0])[1] += chance
    return following


def _pruned(prefixes: Beam, width: int, narrow: float, wordings: int) -> tuple[Beam, float]:
    """The best, divided by the very best's probability; and that. Room is kept for prefixes that differ in meaning."""
    ranked = sorted(prefixes.items(), key=_total, reverse=True)
    best, live = _total(ranked[0]), Beam()
    counts: dict[int, int] = {}
    for prefix, (blank, spoken) in ranked:
        if blank + spoken <= best * narrow or len(live) == width:
            break
        counts[prefix.meaning] = count = counts.get(prefix.meaning, 0) + 1
        if count <= wordings:
            live[prefix] = [blank / best, spoken / best]
    return live, best


def _total(entry: tuple[Prefix, Sequence[float]]) -> float:
    return entry[1][0] + entry[1][1]


def _completed(sounds: Sounds, scores: dict[Prefix, float], unheard: float) -> dict[Words, float]:
    """No sentence was finished, so finish the best few, at a price of `unheard` for each word that it takes."""
    automaton, found = sounds.automaton, {}
    for prefix in nlargest(4, scores, key=scores.__getitem__):
        words = [*prefix.words, prefix.place.words[0]]
        paths = automaton.follow(words)
        while not automaton.meanings(paths):
            strict = (path for path in paths if not (path.caller and path.caller.loose))
            words.append(next(arc.said for path in (*strict, *paths) for arc in automaton.arcs[path.state] if arc.said))
            paths = automaton.step(paths, words[-1])
        found[tuple(words)] = scores[prefix] + unheard * (len(words) - len(prefix.words))
    return found
