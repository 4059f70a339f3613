"""Ranking an N-best list's commands by an interpolation of their CTC and rescorer scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..grammar.automaton import Parse, Words
from ..grammar.command import Command
from .config import FusionConfig
from .rescoring import RescorerScore


class Hypothesis(NamedTuple):
    """One parse of one sentence. `ctc_loss` is in nats, relative to the best path without the grammar."""

    words: Words
    parse: Parse
    ctc_loss: float
    phoneme_count: int
    rescorer_score: RescorerScore | None = None

    @property
    def command(self) -> Command:
        return self.parse.command

    def compute_acoustic_score(self, config: FusionConfig) -> float:
        log_probability = self.rescorer_score.log_probability if self.rescorer_score else 0.0
        return config.rescorer_weight * log_probability - (1 - config.rescorer_weight) * self.ctc_loss

    def compute_total_score(self, config: FusionConfig) -> float:
        return (
            self.compute_acoustic_score(config)
            + config.token_insertion_bonus * self.phoneme_count
            - config.relaxed_arc_penalty * self.parse.relaxed_arc_count
        )


class RankedCommand(NamedTuple):
    """A command's best total `score`, and its `hypothesis` with the best acoustic score."""

    score: float
    hypothesis: Hypothesis


def rank_commands(nbest: Sequence[Hypothesis], config: FusionConfig) -> list[RankedCommand]:
    """Group `nbest` by command, and return the commands by falling score."""
    if len(min(nbest, key=lambda hypothesis: hypothesis.ctc_loss).words) == 1:
        # Among single words, an insertion bonus would only favor the long ones.
        rescorer_weight = config.rescorer_weight * config.single_word_weight_scale
        config = replace(config, rescorer_weight=rescorer_weight, token_insertion_bonus=0.0)
    hypotheses_by_command: dict[Command, list[Hypothesis]] = {}
    for hypothesis in nbest:
        hypotheses_by_command.setdefault(hypothesis.command, []).append(hypothesis)
    ranking = [
        RankedCommand(
            max(hypothesis.compute_total_score(config) for hypothesis in hypotheses),
            max(hypotheses, key=lambda hypothesis: hypothesis.compute_acoustic_score(config)),
        )
        for hypotheses in hypotheses_by_command.values()
    ]
    return sorted(ranking, key=lambda ranked: -ranked.score)
