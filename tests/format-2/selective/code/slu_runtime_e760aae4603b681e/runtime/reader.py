"""Reading the outputs of a model that hears phonemes: search the automaton, verify what was found, and weigh it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .alignment import word_losses
from .candidates import candidates, frames_of
from .command import OUT_OF_SCOPE
from .graph import Floats, Graph
from .hearing import Hearing
from .refusal import other_speech
from .search import BLANK
from .sounds import Sounds
from .stored import Sentences
from .verifier import Verifier
from .weighing import FULL_WEIGHT, Reading, ranked

STRAY_SOUNDS = 4.0  # nats: what noise alone may cost the reading with no words
MOST_EVIDENCE = 12.0


class Reader:
    def __init__(self, sentences: Sentences) -> None:
        self._sentences = replace(sentences, decoder=None)  # Its graph, once loaded, need not be kept twice.
        self.sounds = Sounds(sentences.automaton, sentences.pronunciations)
        decoder, spelling, selector = sentences.decoder, sentences.spelling, sentences.selector
        self._verifier = Verifier(decoder, spelling) if decoder is not None and spelling else None
        self._selector = Graph(selector) if selector is not None else None

    def __call__(self, outputs: Mapping[str, Floats]) -> Hearing:
        hearing, evidence = self.weighed(outputs)
        if self._selector:
            return replace(hearing, selection=float(self._selector(outputs["pooled"], evidence)["selection"]))
        return hearing

    def weighed(self, outputs: Mapping[str, Floats]) -> tuple[Hearing, Floats]:
        """The hearing, and the evidence that a selection head reads."""
        frames, weight = frames_of(outputs["logits"]), self._sentences.decoder_weight
        ranking = ranked(self.readings(frames, outputs["features"]), weight)
        commands = [pair for pair in ranking if pair[1].meaning.command.intent != OUT_OF_SCOPE]
        refused = [score for score, reading in ranking if reading.meaning.command.intent == OUT_OF_SCOPE]
        top, best = commands[0]

        words = [self._sentences.pronunciations[word] for word in best.words]
        losses = word_losses(frames, words)
        all_heard = np.log(frames.max(1) / frames[:, BLANK]).sum()
        no_speech = top if all_heard < min(STRAY_SOUNDS, float(losses.total.sum())) else -np.inf
        logits = np.array([*(score for score, _ in commands), max(refused, default=-np.inf), no_speech]) - top

        doubts = np.array(best.verdict.doubts) if best.verdict else np.zeros(len(words) + 1)
        misfit = other_speech(losses, doubts, min(1, weight / FULL_WEIGHT), list(map(len, words)))
        evidence = np.array([-misfit, -logits[1:].max(), losses.total.max(), doubts.max()], np.float32)
        meant = [reading.meaning.command for _, reading in commands]
        hearing = Hearing(meant, logits, best.meaning.text, misfit, words=best.words)
        return hearing, evidence.clip(-MOST_EVIDENCE, MOST_EVIDENCE)

    def readings(self, frames: Floats, features: Floats) -> list[Reading]:
        readings = candidates(self.sounds, frames, tuple(self._sentences.example))
        if not self._verifier:
            return readings
        verdicts = self._verifier(features, [reading.words for reading in readings])
        return [reading._replace(verdict=verdict) for reading, verdict in zip(readings, verdicts, strict=True)]
