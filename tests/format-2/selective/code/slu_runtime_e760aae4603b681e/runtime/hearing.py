"""What a model makes of one clip, before any calibration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from .command import Command
from .graph import Floats


class Doubt(StrEnum):
    """What speaks most against the likeliest command, in the words of an answer's `detail`."""

    NO_SPEECH = "only noise was heard"
    OTHER_WORDS = "other words were heard"
    CLOSE_READINGS = "two close readings"


@dataclass(frozen=True, slots=True)
class Hearing:
    """`commands` has the likeliest first. `logits` has one for each, then one for other speech and one for none.

    `misfit` is the log-odds that other `words` were said. No temperature acts on it. `text` is their template's.
    """

    commands: Sequence[Command]
    logits: Floats
    text: str | None = None
    misfit: float = -math.inf
    selection: float | None = None
    environment: str | None = None
    snr_db: float | None = None
    words: tuple[str, ...] = ()
    second_opinion: bool = False

    @property
    def doubt(self) -> Doubt:
        rival = 1 + int(self.logits[1:].argmax())
        if rival > len(self.commands):
            return Doubt.NO_SPEECH
        if rival == len(self.commands) or self.misfit > self.logits[rival] - self.logits[0]:
            return Doubt.OTHER_WORDS
        return Doubt.CLOSE_READINGS
