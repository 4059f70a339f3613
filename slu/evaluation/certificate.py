"""The validation clips that are eligible to certify a model, and the reasons why certification fails."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from slu.augmentation.corpus import hash_speaker
from slu.augmentation.noise import NoiseBank
from slu.data.clips import Clip
from slu.evaluation.metrics import Booleans
from slu.evaluation.risk import compute_min_answers
from slu.runtime.artifact.card import UNNAMED_SPEAKER
from slu.runtime.artifact.summary import MIXED_SNR_DESCRIPTION
from slu.runtime.formatting import format_list

MIN_SPEAKERS = 10
MIN_SPEAKERS_PER_INTENT = 3


@dataclass(frozen=True)
class CertificateScope:
    """What a certificate covers.

    `fitted_speakers` holds the `hash_speaker` of each speaker that the model or its confidence score was fitted on.
    """

    intents: Sequence[str]
    fitted_speakers: Collection[str]
    conditions: str

    def find_eligible_clips(self, clips: Sequence[Clip]) -> Booleans:
        """Return a mask of the `clips` that are real recordings of named speakers outside `fitted_speakers`."""
        is_eligible = (
            bool(clip.speaker) and not clip.is_synthetic and hash_speaker(clip) not in self.fitted_speakers
            for clip in clips
        )
        return np.fromiter(is_eligible, bool)

    def build_advice(self, clips: Sequence[Clip], has_threshold: bool, max_risk: float) -> str:
        """Return why the validation `clips` do not certify the model and what data would, or "" if they do.

        `has_threshold` is whether any threshold passed the test for `max_risk`.
        """
        reasons = self._list_failure_reasons(clips, has_threshold, max_risk)
        if not reasons:
            return ""
        min_answers = compute_min_answers(max_risk)
        return (
            f"Not certified: {'; '.join(reasons)}. Run calibrate with a manifest of real recordings that has a speaker "
            f"column. Its validation split needs at least {MIN_SPEAKERS} speakers that the model was not fitted on, "
            f"every intent from {MIN_SPEAKERS_PER_INTENT} of them, and over {min_answers} answered clips: more if "
            f"there are few speakers or any errors. {4 * min_answers} recordings from {3 * MIN_SPEAKERS} speakers is a "
            "good start."
        )

    def _list_failure_reasons(self, clips: Sequence[Clip], has_threshold: bool, max_risk: float) -> list[str]:
        if any(clip.is_synthetic for clip in clips):
            return ["the validation clips are synthetic speech"]
        eligible_clips = list(compress(clips, self.find_eligible_clips(clips)))
        new_speakers = {clip.speaker for clip in eligible_clips}
        reasons = []
        if UNNAMED_SPEAKER in self.fitted_speakers:
            reasons.append("recordings that it was fitted on name no speaker, so nobody is known to be new to it")

        if len(new_speakers) < MIN_SPEAKERS:
            # Only their count is reported, since the model card must not name speakers.
            seen_count = len({clip.speaker for clip in clips if clip.speaker} - new_speakers)
            suffix = f", besides {seen_count} whom it has met" if seen_count else ""
            reasons.append(f"the validation clips come from {len(new_speakers)} new, named speaker(s){suffix}")

        speaker_counts = Counter(intent for intent, _ in {(clip.intent, clip.speaker) for clip in eligible_clips})
        rare_intents = [intent for intent in self.intents if speaker_counts[intent] < MIN_SPEAKERS_PER_INTENT]
        if rare_intents and len(new_speakers) >= MIN_SPEAKERS_PER_INTENT:
            reasons.append(f"fewer than {MIN_SPEAKERS_PER_INTENT} of the new speakers say {format_list(rare_intents)}")

        clip_count = len(eligible_clips)
        if 0 < clip_count < compute_min_answers(max_risk):
            reasons.append(f"there are only {clip_count} validation clips of new speakers")
        elif clip_count and not has_threshold:
            reasons.append(f"no threshold shows that under {max_risk:.1%} of answers on {clip_count} clips are wrong")
        return reasons


def describe_conditions(noise_bank: NoiseBank) -> str:
    """Return a description of the acoustic conditions under which the risk bound is measured."""
    noise_description = "generated noise" if noise_bank.is_generated else "recorded noise"
    if shared_sounds := noise_bank.single_recording_categories:
        noise_description += f" (its {format_list(shared_sounds)} from recordings that training may have heard)"
    return f"{MIXED_SNR_DESCRIPTION} in {noise_description}, with no other talker"
