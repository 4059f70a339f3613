"""A click must not hide quiet speech from silence trimming."""

import numpy as np
import pytest

from slu.runtime.audio.silence import SilenceConfig, attenuate_clicks, trim_silence
from tests.helpers import generate_tone
from tests.live import build_stream


@pytest.mark.parametrize(("click_start", "click_length"), [(0, 1), (0, 320), (20_000, 800)])
def test_quiet_sound_survives_trimming_after_click(click_start, click_length):
    tone = 0.01 * generate_tone()
    waveform = build_stream(0.5, tone, 0.5) * np.float32(0.3)
    waveform[click_start : click_start + click_length] = 0.9
    trimmed = trim_silence(attenuate_clicks(waveform, SilenceConfig()))
    assert np.count_nonzero(np.abs(trimmed) > 0.03) > len(tone) / 2


@pytest.mark.parametrize("config", [SilenceConfig(), SilenceConfig(max_click_frames=0)])
def test_short_word_is_unchanged(config):
    waveform = build_stream(0.5, generate_tone(seconds=0.1), 0.5)
    assert np.array_equal(attenuate_clicks(waveform, config), waveform)
