"""The training objectives: classification of a clip, or recognition of its phonemes by CTC (Graves et al., 2006)."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from slu.data.clips import Clip, ClipKind
from slu.grammar.loading import Grammar
from slu.grammar.pronunciation import get_espeak_language, phonemize_word
from slu.models.layers import HeadSpec
from slu.runtime.decoding.ctc_search import BLANK
from slu.runtime.grammar.normalization import normalize_words
from slu.runtime.recognizers.classifier import REJECT_CLASS_COUNT

Target = tuple[int, ...]
MIN_NORMALIZATION_LENGTH = 8  # phonemes


class ClassificationObjective:
    """The classes are the intents, then other speech, then no speech.

    Logits are (clips, classes), and targets are (clips, 1).
    """

    def __init__(self, intents: Sequence[str], label_smoothing: float, rejection_odds: float) -> None:
        self.intents = intents
        self._label_smoothing = label_smoothing
        self._logit_adjustment = torch.tensor([0.0] * len(intents) + [math.log(rejection_odds)] * REJECT_CLASS_COUNT)
        self.outputs = [*(f"intent {intent}" for intent in intents), "other speech", "no speech"]
        self.head = HeadSpec(len(self.outputs), per_frame=False)

    def has_target(self, clip: Clip) -> bool:
        return True

    def get_target(self, clip: Clip) -> Target:
        if clip.intent is not None:
            return (self.intents.index(clip.intent),)
        has_no_speech = clip.kind in (ClipKind.NOISE, ClipKind.SILENCE)
        return (len(self.intents) + has_no_speech,)

    def compute_loss(self, logits: Tensor, frame_counts: Tensor, targets: Tensor) -> Tensor:
        """Return the cross-entropy (clips,). Labels are smoothed in training, but not when a checkpoint is evaluated.

        Through logit adjustment (Menon et al., 2021), the network learns odds of rejection that are `rejection_odds`
        times those in the training set.
        """
        label_smoothing = self._label_smoothing if torch.is_grad_enabled() else 0.0
        adjusted_logits = logits - self._logit_adjustment.to(logits.device)
        return F.cross_entropy(adjusted_logits, targets[:, 0], label_smoothing=label_smoothing, reduction="none")

    def check_predictions(self, logits: Tensor, frame_counts: Tensor, targets: Tensor) -> Tensor:
        """Return, for each clip that is a command, whether the most probable intent is correct."""
        labels = targets[:, 0]
        is_correct = logits[:, :-REJECT_CLASS_COUNT].argmax(1) == labels
        return is_correct[labels < len(self.intents)]


class CtcObjective:
    """The classes are the blank, then the phonemes.

    Logits are (clips, frames, classes), and targets are (clips, max_target_length), padded with blanks.
    """

    def __init__(self, grammar: Grammar, clips: Iterable[Clip]) -> None:
        self._language = grammar.language
        espeak_language = get_espeak_language(grammar.language)
        words = {word for clip in clips for word in self._get_words(clip)} | grammar.spellings.keys()
        phonemes_by_word = {
            word: phonemize_word(grammar.to_written_form([word]), espeak_language) for word in sorted(words)
        }
        self.outputs = ["", *sorted({phoneme for phonemes in phonemes_by_word.values() for phoneme in phonemes})]
        index_by_phoneme = {phoneme: index for index, phoneme in enumerate(self.outputs)}
        self.pronunciations = {
            word: [index_by_phoneme[phoneme] for phoneme in phonemes] for word, phonemes in phonemes_by_word.items()
        }
        self.head = HeadSpec(len(self.outputs), per_frame=True)

    def has_target(self, clip: Clip) -> bool:
        return clip.transcript is not None

    def get_target(self, clip: Clip) -> Target:
        return tuple(phoneme for word in self._get_words(clip) for phoneme in self.pronunciations[word])

    def compute_loss(self, logits: Tensor, frame_counts: Tensor, targets: Tensor) -> Tensor:
        """Return the CTC loss per phoneme (clips,). It is computed on the CPU, where it is deterministic."""
        target_lengths = (targets != BLANK).sum(1)
        log_probabilities = logits.log_softmax(2).transpose(0, 1).cpu()
        losses = F.ctc_loss(
            log_probabilities,
            targets.cpu(),
            frame_counts.long().cpu(),
            target_lengths.cpu(),
            blank=BLANK,
            reduction="none",
            zero_infinity=True,
        )
        return losses.to(logits.device) / target_lengths.clamp(min=MIN_NORMALIZATION_LENGTH)

    def check_predictions(self, logits: Tensor, frame_counts: Tensor, targets: Tensor) -> Tensor:
        """Return, for each clip, whether greedy decoding without the grammar gives exactly its target."""
        is_correct = []
        for best_path, frame_count, target in zip(logits.argmax(2), frame_counts, targets, strict=True):
            collapsed = best_path[: int(frame_count)].unique_consecutive()
            is_correct.append(torch.equal(collapsed[collapsed != BLANK], target[target != BLANK]))
        return torch.tensor(is_correct)

    def _get_words(self, clip: Clip) -> Sequence[str]:
        return normalize_words(clip.transcript or "", self._language)


Objective = ClassificationObjective | CtcObjective
