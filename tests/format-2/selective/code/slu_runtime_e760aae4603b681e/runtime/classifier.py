"""Reading the outputs of a model that pools a clip, and names its intent."""

from collections.abc import Mapping, Sequence

import numpy as np

from .command import Command
from .graph import Floats
from .hearing import Hearing

REJECT_CLASSES = 2


class Classifier:
    """The graph's `logits` are the intents, then other speech, then no speech."""

    def __init__(self, intents: Sequence[str]) -> None:
        self._commands = [Command(intent) for intent in intents]

    def __call__(self, outputs: Mapping[str, Floats]) -> Hearing:
        logits = outputs["logits"].astype(np.float64)
        order = np.argsort(-logits[:-REJECT_CLASSES], kind="stable")
        logits[:-REJECT_CLASSES] = logits[order]
        selection = float(outputs["selection"]) if "selection" in outputs else None
        commands = [self._commands[index] for index in order.tolist()]
        return Hearing(commands, logits, selection=selection, second_opinion="second_opinion" in outputs)
