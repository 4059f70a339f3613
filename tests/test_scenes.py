import numpy as np
import pytest

from slu.augmentation.mixing import compute_power
from slu.augmentation.noise import generate_noise_bank
from slu.augmentation.rooms import NEAR_AND_FAR_FIELD, generate_diffuse_response
from slu.augmentation.scenes import build_scenes, load_background_speech, load_impulse_responses
from slu.runtime.errors import UserError
from slu.runtime.types import SAMPLE_RATE
from tests.helpers import encode_audio, generate_tone, write_file


def render_scenes(impulse_responses):
    scenes = build_scenes([generate_tone(1234, 0.2)], impulse_responses, generate_noise_bank())
    return {scene.name: scene.apply(generate_tone(), np.random.default_rng(0)) for scene in scenes}


def compute_tone_snr(added_noise):
    return 10 * np.log10(compute_power(generate_tone()) / compute_power(added_noise))


def test_scenes_match_their_named_conditions():
    waveforms = render_scenes([np.float32([0, 0, 0, 0.5])])
    assert compute_tone_snr(waveforms["talker 15 dB down"] - generate_tone()) == pytest.approx(15, abs=0.01)
    assert compute_tone_snr(waveforms["talker 5 dB down"] - generate_tone()) == pytest.approx(5, abs=0.01)
    assert waveforms["room"] == pytest.approx(generate_tone(), abs=1e-5)
    padding_samples = (8 * SAMPLE_RATE - len(generate_tone())) // 2
    added_noise = waveforms["8 s of noise"] - np.pad(generate_tone(), padding_samples)
    assert compute_tone_snr(added_noise) == pytest.approx(10, abs=0.01)


def test_simulated_room_responses_reverberate_and_decay():
    for response in load_impulse_responses(None):
        early_energy, middle_energy, late_energy = (
            np.square(segment).sum() for segment in np.split(response, [800, 4000])
        )
        assert late_energy < middle_energy / 10
        assert early_energy / 100 < middle_energy < 2 * early_energy


def test_training_reverb_spans_near_field_to_far_field_clarity():
    def compute_clarity(response):
        """Return C50, the energy ratio of the first 50 ms to the rest. Domestic rooms measure about 0 to 15 dB."""
        early_energy, late_energy = (np.square(segment).sum() for segment in np.split(response, [SAMPLE_RATE // 20]))
        return 10 * np.log10(early_energy / late_energy)

    rng = np.random.default_rng(0)
    clarities = [compute_clarity(generate_diffuse_response(NEAR_AND_FAR_FIELD, rng)) for _ in range(200)]
    low_quantile, high_quantile = np.quantile(clarities, [0.1, 0.9])
    assert -2 < low_quantile < 3
    assert high_quantile > 11


def test_load_talk_accepts_recording_longer_than_max_clip_duration(tmp_path):
    path = write_file(tmp_path / "television.wav", encode_audio(generate_tone(seconds=45)))
    (waveform,) = load_background_speech(path, [])
    assert len(waveform) == 45 * SAMPLE_RATE


@pytest.mark.parametrize("load_waveforms", [load_impulse_responses, lambda source: load_background_speech(source, [])])
def test_loaders_report_unusable_recordings_by_name(tmp_path, load_waveforms):
    with pytest.raises(UserError, match="no recordings"):
        load_waveforms(tmp_path)
    write_file(tmp_path / "silent.wav", encode_audio(np.zeros(8000)))
    write_file(tmp_path / "text.wav", "no audio")
    with pytest.raises(UserError, match=r"(?s)silent\.wav.*silent.*text\.wav"):
        load_waveforms(tmp_path)
