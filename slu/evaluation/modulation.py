"""Inspection of a FiLM network's activations, for plots."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from slu.augmentation.noise import NoiseBank
from slu.augmentation.trials import Trial
from slu.data.clips import Clip
from slu.models.film import FilmNetwork
from slu.models.front_end import FrontEnd
from slu.models.logmel import LogMel
from slu.runtime.audio.silence import trim_silence
from slu.runtime.types import SAMPLE_RATE, Floats, Seconds

MAX_AVERAGED_CLIPS = 24
MAX_ENVIRONMENTS = 7


@dataclass(frozen=True)
class ModulationSnapshot:
    """The first FiLM layer in one environment: its effect on one clip, and its mean parameters over several clips."""

    seconds: Seconds
    mel: Floats  # (frames, bands)
    input_activations: Floats  # (frames, channels)
    output_activations: Floats  # (frames, channels)
    mean_scale: Floats  # (channels,)
    mean_shift: Floats  # (channels,)


def inspect_modulation(
    network: FilmNetwork, front_end: FrontEnd, clips: Sequence[Clip], noise_bank: NoiseBank
) -> dict[str, ModulationSnapshot]:
    """Return a snapshot of the first of `clips` and a sample of them, clean and in each environment at 0 dB."""
    sampled_clips = clips[:: len(clips) // MAX_AVERAGED_CLIPS + 1]
    trial_groups = [[Trial(clip) for clip in sampled_clips]]
    for environment in noise_bank.environments[:MAX_ENVIRONMENTS]:
        trial_groups.append([Trial(clip, environment, 0.0) for clip in sampled_clips])
    return {trials[0].environment: _capture_snapshot(network, front_end, trials, noise_bank) for trials in trial_groups}


@torch.no_grad()
def _capture_snapshot(
    network: FilmNetwork, front_end: FrontEnd, trials: Sequence[Trial], noise_bank: NoiseBank
) -> ModulationSnapshot:
    outputs = []
    for trial in trials:
        features = torch.from_numpy(front_end(trial.render(noise_bank)))[None]
        outputs.append(network(features, torch.ones_like(features[:, :, :1])))
    scales = np.array([output["scale"][0, 0].numpy() for output in outputs])
    shifts = np.array([output["shift"][0, 0].numpy() for output in outputs])
    waveform = trim_silence(trials[0].render(noise_bank))
    activations = outputs[0]["before"][0].numpy()
    return ModulationSnapshot(
        seconds=len(waveform) / SAMPLE_RATE,
        mel=LogMel()(torch.from_numpy(waveform)[None])[0].numpy(),
        input_activations=activations,
        output_activations=scales[0] * activations + shifts[0],
        mean_scale=scales.mean(0),
        mean_shift=shifts.mean(0),
    )
