"""A recognizer's output for one clip, before calibration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from .decoding.parse_state import ParseState
from .decoding.score_fusion import Hypothesis
from .errors import AudioError
from .grammar.command import Command
from .onnx_model import Outputs
from .types import Decibels, Floats


class RejectionReason(StrEnum):
    """The strongest evidence against the best command. The values are an abstention's `detail`."""

    NO_SPEECH = "only noise was heard"
    OUT_OF_GRAMMAR = "other words were heard"
    NO_WAKE_WORD = "the wake word was not heard"
    ONLY_WAKE_WORD = "only the wake word was heard"
    AMBIGUOUS = "two close readings"


class ParseStates(NamedTuple):
    """How far through a sentence the speaker is, if the best command is accepted and if it is rejected."""

    if_accepted: ParseState
    if_rejected: ParseState


class Intermediates(NamedTuple):
    """What training reads to fit the later stages of a recognizer."""

    outputs: Outputs
    nbest: Sequence[Hypothesis] = ()
    selection_evidence: Floats | None = None


@dataclass(frozen=True, slots=True)
class RecognitionResult:
    """The commands that a clip may mean, with the best first.

    `logits` has one entry for each of `commands`, then one for out-of-grammar speech and one for no speech.
    `rejection_log_odds` are the odds that the words spoken differ from the best hypothesis; no temperature scales them.
    `text` is that hypothesis in its template's wording, and `selection` the logit of a selection head.
    `transcript` is what a transducer heard without the grammar, and `max_score` limits the log-odds that a second
    recognizer's agreement may give. `parse_states` is None without a grammar.
    `commands` is empty with an `error`, if the clip was not scored, and with a `rejection`, if no command is close.
    """

    commands: Sequence[Command]
    logits: Floats
    text: str | None = None
    rejection_log_odds: float = -math.inf
    selection: float | None = None
    environment: str | None = None
    snr_db: Decibels | None = None
    used_second_opinion: bool = False
    transcript: str | None = None
    max_score: float = math.inf
    parse_states: ParseStates | None = None
    intermediates: Intermediates | None = None
    error: AudioError | None = None
    rejection: RejectionReason | None = None

    @classmethod
    def from_error(cls, error: AudioError) -> "RecognitionResult":
        """Return the result for a clip that cannot be scored, whose confidence is 0 under every calibration."""
        return cls((), np.zeros(2), rejection_log_odds=math.inf, selection=-math.inf, error=error)

    @classmethod
    def from_rejection(cls, reason: RejectionReason, transcript: str, parse_state: ParseState) -> "RecognitionResult":
        return cls(
            (),
            np.zeros(2),
            rejection_log_odds=math.inf,
            transcript=transcript,
            max_score=-math.inf,
            parse_states=ParseStates(parse_state, parse_state),
            rejection=reason,
        )

    @property
    def best_command(self) -> Command | None:
        return self.commands[0] if self.commands else None

    @property
    def is_contradicted(self) -> bool:
        """Whether the transcript rules the best command out, as by an extra word, an opposite or another number."""
        return self.max_score == -math.inf

    @property
    def rejection_reason(self) -> RejectionReason:
        runner_up = 1 + int(self.logits[1:].argmax())
        if runner_up > len(self.commands):
            return RejectionReason.NO_SPEECH
        if runner_up == len(self.commands) or self.rejection_log_odds > self.logits[runner_up] - self.logits[0]:
            return RejectionReason.OUT_OF_GRAMMAR
        return RejectionReason.AMBIGUOUS

    def drop_intermediates(self) -> "RecognitionResult":
        """Return a copy that is small enough to keep for every clip of an evaluation."""
        return replace(self, intermediates=None)
