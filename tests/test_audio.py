import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slu.augmentation import effects
from slu.augmentation.mixing import compute_power, mix_at_snr, sample_excerpt
from slu.augmentation.scramble import scramble_speech
from slu.runtime.audio.files import find_audio_files
from slu.runtime.audio.io import MAX_BYTES, decode_audio
from slu.runtime.audio.silence import remove_digital_silence, require_sound, trim_silence
from slu.runtime.errors import AudioError
from slu.runtime.types import SAMPLE_RATE
from tests.helpers import PROJECT_ROOT, encode_audio, generate_tone, write_file

FORMATS = [
    ("wav", "pcm_u8", 8000),
    ("wav", "pcm_s16le", 44100),
    ("wav", "pcm_s24le", 96000),
    ("wav", "pcm_f32le", 48000),
    ("flac", "flac", 22050),
    ("mp3", "libmp3lame", 44100),
    ("ogg", "libopus", 48000),
    ("ipod", "aac", 44100),
    ("webm", "libopus", 48000),
]


def get_audio_error(data):
    with pytest.raises(AudioError) as exception_info:
        require_sound(decode_audio(data))
    return exception_info.value


@pytest.mark.parametrize(("container", "codec", "rate"), FORMATS)
@pytest.mark.parametrize("is_stereo", [False, True])
def test_decode_returns_same_tone_for_every_format(container, codec, rate, is_stereo):
    signal = generate_tone(500, 1, rate)
    waveform = decode_audio(encode_audio([0 * signal, signal] if is_stereo else signal, rate, container, codec))
    assert waveform.dtype == np.float32
    assert len(waveform) == pytest.approx(SAMPLE_RATE, abs=800)
    assert np.abs(np.fft.rfft(waveform, SAMPLE_RATE)).argmax() == 500
    assert 0.1 < np.sqrt(compute_power(waveform)) < 0.25


@pytest.mark.parametrize(("container", "codec", "rate"), FORMATS)
def test_decode_rejects_truncated_file(container, codec, rate):
    data = encode_audio(np.random.default_rng(0).normal(0, 0.1, 4 * rate), rate, container, codec)
    assert get_audio_error(data[: len(data) * 2 // 3]).reason == "unreadable"


@pytest.mark.parametrize(("container", "codec", "rate"), FORMATS)
def test_decode_returns_finite_samples_or_audio_error_for_corrupted_file(container, codec, rate):
    rng, data = np.random.default_rng(0), encode_audio(generate_tone(500, 0.3, rate), rate, container, codec)
    error_count = 0
    for _ in range(60):
        corrupted = np.frombuffer(data, np.uint8).copy()
        corrupted[rng.integers(-700, 120, size=6)] = rng.integers(256, size=6)
        try:
            assert np.isfinite(trim_silence(require_sound(decode_audio(corrupted.tobytes())))).all()
        except AudioError:
            error_count += 1
    assert error_count


def test_decode_detects_truncation_despite_cover_art():
    picture = b"\0image/png\0\3\0" + (PROJECT_ROOT / "docs" / "images" / "film.png").read_bytes()
    frame = b"APIC" + len(picture).to_bytes(4) + bytes(2) + picture
    syncsafe_size = bytes(len(frame) >> shift & 127 for shift in (21, 14, 7, 0))
    data = b"ID3\3\0\0" + syncsafe_size + frame + encode_audio(generate_tone(500, 4, 44100), 44100, "mp3", "libmp3lame")
    assert len(decode_audio(data)) == 4 * SAMPLE_RATE
    assert "truncated" in str(get_audio_error(data[:-10_000]))


def test_decode_rejects_long_file_without_reading_to_end():
    """The corrupt bytes after the first minute would give the reason "unreadable" if they were decoded."""
    one_minute = encode_audio(generate_tone(seconds=60), container="mp3", codec="libmp3lame")
    assert get_audio_error(one_minute + b"\0junk" * 300 + one_minute * 59).reason == "too_long"


@pytest.mark.parametrize("placeholder_size", [b"\xff\xff\xff\xff", b"\x24\xf0\xff\x7f"])
def test_decode_accepts_streamed_wav_with_placeholder_size(placeholder_size):
    original = encode_audio(generate_tone())
    data = bytearray(original)
    chunk_offset = data.index(b"data")
    data[4:8] = data[chunk_offset + 4 : chunk_offset + 8] = placeholder_size
    assert np.array_equal(decode_audio(bytes(data)), decode_audio(original))


@pytest.mark.parametrize(
    ("data", "reason", "expected_message"),
    [
        (b"", "unreadable", "empty"),
        (b"path,intent\n" * 50, "unreadable", "not audio"),
        (encode_audio(np.full(8000, np.nan), codec="pcm_f32le"), "unreadable", "NaN"),
        (
            encode_audio(generate_tone())[:20] + b"\x34\x12" + encode_audio(generate_tone())[22:],
            "unreadable",
            "unknown encoding",
        ),
        (encode_audio(generate_tone(seconds=31)), "too_long", "30 s"),
        (bytes(MAX_BYTES + 1), "too_long", "32 MiB"),
        (encode_audio(np.zeros(8000)), "no_speech", "silent"),
        (encode_audio(np.full(8000, 0.2)), "no_speech", "silent"),
        (encode_audio(generate_tone(seconds=0.005)), "no_speech", "50 ms"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_audio_raises_error_with_reason_and_message(data, reason, expected_message):
    error = get_audio_error(data)
    assert error.reason == reason
    assert expected_message in str(error)


def test_decode_keeps_all_samples_at_max_duration():
    assert len(decode_audio(encode_audio(generate_tone(seconds=30)))) == 30 * SAMPLE_RATE


def test_decode_rejects_playlist_that_references_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file(tmp_path / "other.wav", encode_audio(generate_tone()))
    for playlist in (
        "ffconcat version 1.0\nfile other.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.wav\n",
    ):
        assert get_audio_error(playlist.encode()).reason == "unreadable"


def test_find_audio_files_skips_hidden_and_system_files(tmp_path):
    for name in ("a.WAV", "._a.WAV", ".DS_Store", "notes.txt", "__MACOSX/b.wav", "more/b.flac", "z.wma"):
        write_file(tmp_path / name, b"")
    assert [path.name for path in find_audio_files(tmp_path)] == ["a.WAV", "b.flac", "z.wma"]


@given(st.floats(-10, 30), st.integers(0, 4000), st.integers(0, 4000), st.integers(0, 99))
def test_mix_at_snr_produces_requested_snr(snr, left_padding, right_padding, seed):
    rng, speech = np.random.default_rng(seed), generate_tone()
    noise = sample_excerpt(rng.standard_normal(3000, np.float32), left_padding + len(speech) + right_padding, rng)
    added_noise = mix_at_snr(speech, noise, snr, left_padding) - np.pad(speech, (left_padding, right_padding))
    assert 10 * np.log10(compute_power(speech) / compute_power(added_noise)) == pytest.approx(snr, abs=0.01)


@given(st.integers(0, 50_000), st.integers(0, 50_000), st.floats(1e-3, 3))
def test_trim_silence_is_invariant_to_padding_and_gain(left_padding, right_padding, gain):
    signal = generate_tone()[1:] * np.hanning(7999).astype(np.float32)
    assert trim_silence(np.pad(signal * np.float32(gain), (left_padding, right_padding))) == pytest.approx(
        trim_silence(signal), abs=1e-5
    )


def test_trim_silence_keeps_internal_pause():
    assert len(trim_silence(np.concatenate([generate_tone(), np.zeros(32_000, np.float32), generate_tone()]))) >= 47_990


def test_remove_digital_silence_keeps_only_signal():
    padded = np.concatenate([np.zeros(16_000, np.float32), generate_tone(), np.zeros(48_000, np.float32)])
    assert len(remove_digital_silence(padded)) == 8000


def test_change_speed_scales_pitch():
    assert np.abs(np.fft.rfft(effects.change_speed(generate_tone(400, 2), 1.25), SAMPLE_RATE)).argmax() == 500


@given(st.integers(0, 99))
def test_reduce_bit_depth_zeroes_only_low_level_samples(seed):
    samples = np.concatenate([generate_tone(), generate_tone() / 1000])
    result = effects.reduce_bit_depth(samples, np.random.default_rng(seed))
    assert not result[8000:].any()
    assert result[:8000] == pytest.approx(generate_tone(), abs=0.3 / 32)


@given(st.integers(0, 10_000), st.floats(0.06, 3))
def test_scramble_speech_returns_audible_signal_that_differs_from_input(seed, seconds):
    rng = np.random.default_rng(seed)
    original, partner = rng.standard_normal((2, int(seconds * SAMPLE_RATE)), np.float32)
    result = scramble_speech(original, partner, rng)
    assert np.isfinite(result).all()
    assert compute_power(result) > 0.01
    assert len(result) != len(original) or np.corrcoef(result, original)[0, 1] < 0.8


def encode_mp3(frequency_hz, sample_rate=44_100, channel_count=1):
    return encode_audio([generate_tone(frequency_hz, 1, sample_rate)] * channel_count, sample_rate, "mp3", "libmp3lame")


def build_id3_tag(content):
    return b"ID3\3\0\0" + bytes(len(content) >> shift & 127 for shift in (21, 14, 7, 0)) + content


@pytest.mark.parametrize("sample_rate", [8000, 44_100])
@pytest.mark.parametrize("suffix", [bytes(1), bytes(100), bytes(50_000), b"TAG" + bytes(125), b"junk" * 999], ids=len)
def test_decode_ignores_data_after_mp3(sample_rate, suffix):
    data = encode_mp3(500, sample_rate)
    expected = decode_audio(data)
    assert decode_audio(data + suffix)[: len(expected) - 100] == pytest.approx(expected[:-100], abs=1e-4)


@pytest.mark.parametrize(("sample_rate", "channel_count"), [(44_100, 1), (44_100, 2), (16_000, 1)])
@pytest.mark.parametrize(
    "separator", [b"", bytes(3000), b"TAG" + bytes(125), build_id3_tag(np.random.default_rng(0).bytes(60_000))], ids=len
)
def test_decode_returns_all_of_concatenated_mp3_files(sample_rate, channel_count, separator):
    waveform = decode_audio(encode_mp3(500) + separator + encode_mp3(900, sample_rate, channel_count))
    assert len(waveform) / SAMPLE_RATE == pytest.approx(2.05, abs=0.1)
    halves = waveform[:SAMPLE_RATE], waveform[-SAMPLE_RATE:]
    assert [np.abs(np.fft.rfft(half)).argmax() for half in halves] == [500, 900]


@pytest.mark.parametrize("suffix", [b"", bytes(50_000)], ids=len)
def test_decode_rejects_mp3_with_zeros_in_place_of_audio(suffix):
    data = encode_mp3(500)
    assert get_audio_error(data[:3000] + bytes(2000) + data[5000:] + suffix).reason == "unreadable"
    assert get_audio_error(data[:3000] + bytes(len(data) - 3000) + suffix).reason == "unreadable"


@pytest.mark.parametrize(("codec", "channel_count", "frame_bytes"), [("pcm_s16le", 1, 2), ("pcm_s24le", 2, 6)])
def test_decode_keeps_whole_samples_of_streamed_wav_that_ends_inside_sample(codec, channel_count, frame_bytes):
    data = bytearray(encode_audio([generate_tone()] * channel_count, codec=codec))
    start = data.index(b"data") + 8
    data[4:8] = data[start - 4 : start] = b"\xff" * 4
    for sample_count in (4096, 5000):  # The partial sample is a packet of its own, or the end of one.
        for extra_bytes in range(1, frame_bytes):
            assert len(decode_audio(bytes(data[: start + sample_count * frame_bytes + extra_bytes]))) == sample_count


@pytest.mark.parametrize(("container", "codec"), [("wav", "pcm_s16le"), ("flac", "flac")])
def test_decode_accepts_tag_that_is_not_utf8(container, codec):
    data = encode_audio(generate_tone(), container=container, codec=codec)
    assert b"Lavf" in data
    assert len(decode_audio(data.replace(b"Lavf", b"\xe9\xff\xfef"))) == 8000
