"""Ranking the commands that a clip's readings mean."""

from collections.abc import Sequence
from typing import NamedTuple

from .automaton import Meaning
from .command import Command
from .search import Words
from .verifier import Verdict

FULL_WEIGHT = 0.45  # of a decoder that knows the language well
LONE_WORD = 0.5  # of that weight, for a word with no context. In noise the decoder falls back on common ones.
LIBERTY = 2.0  # nats for each filler or dropped article
CREDIT = 0.8  # nats for each phoneme. In noise every word costs something, which would favour leaving words out.


class Reading(NamedTuple):
    """`ctc_loss` is in nats, against the best path that is free of the grammar."""

    words: Words
    meaning: Meaning
    ctc_loss: float
    phonemes: int
    verdict: Verdict | None = None

    def fit(self, decoder_weight: float) -> float:
        """How well the words match the audio."""
        decoder = self.verdict.log_probability if self.verdict else 0.0
        return decoder_weight * decoder - (1 - decoder_weight) * self.ctc_loss

    def score(self, decoder_weight: float, credit: float = CREDIT) -> float:
        return self.fit(decoder_weight) + credit * self.phonemes - LIBERTY * self.meaning.liberties


def ranked(readings: Sequence[Reading], decoder_weight: float) -> list[tuple[float, Reading]]:
    """Each command's best score, with its reading that fits best. The likeliest comes first."""
    credit = CREDIT
    if len(min(readings, key=lambda one: one.ctc_loss).words) == 1:
        decoder_weight, credit = decoder_weight * LONE_WORD, 0.0  # A credit would only favour long words.
    by_command: dict[Command, list[Reading]] = {}
    for reading in readings:
        by_command.setdefault(reading.meaning.command, []).append(reading)
    ranking = [
        (max(one.score(decoder_weight, credit) for one in theirs), max(theirs, key=lambda one: one.fit(decoder_weight)))
        for theirs in by_command.values()
    ]
    return sorted(ranking, key=lambda pair: -pair[0])
