"""Clip metadata, which is kept separate from the samples."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from slu.runtime.grammar.command import Command
from slu.runtime.types import Seconds, Waveform


class Split(StrEnum):
    TRAIN = "train"  # fits the weights
    TUNE = "tune"  # selects checkpoints, variants, confidence scores and temperatures
    VALID = "valid"  # is used only for the risk bound
    TEST = "test"  # gives the reported metrics


class ClipKind(StrEnum):
    """The content of a clip. A model must reject every kind except `COMMAND`."""

    COMMAND = "command"
    OUT_OF_SCOPE = "out of scope"
    SILENCE = "silence"
    NOISE = "noise alone"
    SCRAMBLED = "scrambled speech"
    EMBEDDED_KEYWORD = "buried commands"
    WORD = "other words"
    SENTENCE = "unrelated sentences"
    HARD_NEGATIVE = "near misses"


@dataclass(frozen=True, slots=True)
class Clip:
    """An utterance or a non-speech sound with its labels. `read` loads or generates its waveform.

    `text` is the sentence without fillers. `transcript` is verbatim, fillers included, or None if it is unknown.
    """

    name: str
    digest: str
    seconds: Seconds
    read: Callable[[], Waveform] = field(compare=False, repr=False)
    kind: ClipKind = ClipKind.COMMAND
    command: Command | None = None
    speaker: str | None = None
    split: Split | None = None
    is_synthetic: bool = False
    text: str = ""
    transcript: str | None = None
    is_out_of_grammar: bool = False  # No sentence of the grammar parses to `command`.
    is_model_labeled: bool = False  # `command` is a model's answer that nobody reviewed.

    def __post_init__(self) -> None:
        if self.is_model_labeled and self.split not in (None, Split.TRAIN):
            raise ValueError(f"{self.name} has only a model's label, so it cannot be in the {self.split} split")

    @property
    def intent(self) -> str | None:
        return self.command.intent if self.command else None


def filter_commands(clips: Iterable[Clip]) -> list[Clip]:
    return [clip for clip in clips if clip.kind is ClipKind.COMMAND]


def filter_split(clips: Iterable[Clip], split: Split) -> list[Clip]:
    return [clip for clip in clips if clip.split is split]


def group_clips[K](clips: Iterable[Clip], key: Callable[[Clip], K]) -> dict[K, list[Clip]]:
    """Group `clips` by `key`, preserving their order."""
    groups: dict[K, list[Clip]] = {}
    for clip in clips:
        groups.setdefault(key(clip), []).append(clip)
    return groups
