"""From the phoneme head's outputs to the readings that are worth verifying."""

from collections.abc import Mapping, Sequence
from heapq import nsmallest

import numpy as np

from .automaton import Path
from .command import OUT_OF_SCOPE
from .graph import Floats
from .search import BLANK, Words, search
from .sounds import Sounds
from .weighing import Reading

# Real voices differ from the training ones, so the network is taken to be less sure than it says.
SOFTENING, LEAST_PROBABILITY = 1.5, 1e-3
PAUSE = 0.98
PHONEME_BONUS = 2.6  # Noise hides more phonemes than it invents, so the search favours them over blanks.
NARROW, WIDE = (32, 14.0), (256, 26.0)  # the search's width and beam
POOR_FIT = 3.0  # nats below the best path that is free of the grammar
MOST_UNEXPLAINED = 0.33  # of the loss of hearing no words at all
MOST_READINGS = 20
WORTH_VERIFYING = 10.0  # nats below the best reading
UNHEARD = 100.0


def frames_of(logits: Floats) -> Floats:
    """Probabilities (frames, phonemes). Up to four frames that are all but surely blank are searched as one."""
    scaled = np.exp((logits - logits.max(1, keepdims=True)) / SOFTENING, dtype=np.float64)
    probabilities = scaled / scaled.sum(1, keepdims=True)
    pause = probabilities[:, BLANK] > PAUSE
    starts = np.flatnonzero(~(pause & np.concatenate([[False], pause[:-1]])) | (np.arange(len(pause)) % 4 == 0))
    return np.asarray(np.maximum.reduceat(probabilities, starts) + LEAST_PROBABILITY)


def favouring_phonemes(frames: Floats) -> tuple[Floats, float, float]:
    """The frames to search, the score of their best path that is free of the grammar, and that of hearing no words."""
    frames = frames * np.where(np.arange(frames.shape[1]) == BLANK, 1, PHONEME_BONUS)
    return frames, float(np.log(frames.max(1)).sum()), float(np.log(frames[:, BLANK]).sum())


def candidates(sounds: Sounds, frames: Floats, example: Words) -> list[Reading]:
    """The likeliest sentences. At least one is a command: `example`, if the search meets only those to refuse."""
    losses = _losses(sounds, frames)
    least = min(losses.values())
    best = nsmallest(MOST_READINGS, losses, key=losses.__getitem__)
    readings = _readings(sounds, {words: losses[words] for words in best if losses[words] < least + WORTH_VERIFYING})
    if all(reading.meaning.command.intent == OUT_OF_SCOPE for reading in readings):
        return _readings(sounds, {example: least + UNHEARD} | losses)
    return readings


def _losses(sounds: Sounds, frames: Floats) -> dict[Words, float]:
    """A narrow search, and a wide one if its best sentence fits poorly and yet explains most of the speech."""
    frames, free_path, no_words = favouring_phonemes(frames)
    scores = search(sounds, frames, *NARROW)
    if POOR_FIT < free_path - max(scores.values()) < MOST_UNEXPLAINED * (free_path - no_words):
        scores = search(sounds, frames, *WIDE)
    return {words: free_path - score for words, score in scores.items()}


def _readings(sounds: Sounds, losses: Mapping[Words, float]) -> list[Reading]:
    automaton = sounds.automaton
    followed: dict[Words, Sequence[Path]] = {(): automaton.start()}
    readings = []
    for words, loss in losses.items():
        for count, word in enumerate(words, 1):
            if words[:count] not in followed:
                followed[words[:count]] = automaton.step(followed[words[: count - 1]], word)
        phonemes = sum(len(sounds.pronunciations[word]) for word in words)
        readings += [Reading(words, meaning, loss, phonemes) for meaning in automaton.meanings(followed[words])]
    return readings
