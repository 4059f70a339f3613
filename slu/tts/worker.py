"""The process that synthesizes one batch: `python -m slu.tts.worker OUTPUT_DIRECTORY`, with a JSON request on stdin.

Both engines keep random state between utterances. A new process for each batch makes the audio depend only on
the batch, and lets batches run in parallel.
"""

import ctypes
import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from piper_tts import PiperConfig, PiperVoice, SynthesisConfig, espeakbridge
from piper_tts.phonemize_espeak import ESPEAK_DATA_DIR
from scipy.signal import resample_poly

from slu.runtime.audio.silence import trim_silence
from slu.runtime.hashing import compute_digest, create_rng
from slu.runtime.types import SAMPLE_RATE, Waveform
from slu.storage.cache import write_arrays

# From (text, speaker, rng) to the samples and their playback rate in Hz.
Synthesizer = Callable[[str, str, np.random.Generator], tuple[np.ndarray, float]]

# Constants of eSpeak NG's C API (speak_lib.h).
AUDIO_OUTPUT_SYNCHRONOUS = 2
POS_CHARACTER = 1
ESPEAK_CHARS_UTF8 = 1
ESPEAK_RATE, ESPEAK_PITCH, ESPEAK_RANGE = 1, 3, 4

ESPEAK_PARAMETER_RANGES = {ESPEAK_RATE: (125, 200), ESPEAK_PITCH: (25, 75), ESPEAK_RANGE: (30, 95)}
INT16_FULL_SCALE = 32768
RATE_RESOLUTION_HZ = 200  # Rounding the playback rate keeps the resampling factors small.


def create_piper_synthesizer(model_path: str, seed: int) -> Synthesizer:
    onnxruntime.set_seed(seed)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    config = PiperConfig.from_dict(json.loads(Path(f"{model_path}.json").read_bytes()))
    voice = PiperVoice(onnxruntime.InferenceSession(model_path, options, ["CPUExecutionProvider"]), config)

    def synthesize_text(text: str, speaker: str, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        # A different playback rate shifts the pitch and formants. The length scale compensates for the tempo change.
        pitch_factor = rng.uniform(0.86, 1.18)
        synthesis_config = SynthesisConfig(
            speaker_id=int(speaker) if config.num_speakers > 1 else None,
            length_scale=pitch_factor * rng.uniform(0.8, 1.35),
            noise_scale=rng.uniform(0.4, 0.9),
            noise_w_scale=rng.uniform(0.4, 1.0),
        )
        chunks = [chunk.audio_float_array for chunk in voice.synthesize(text, synthesis_config)]
        return np.concatenate([np.zeros(1), *chunks]), config.sample_rate * pitch_factor

    return synthesize_text


def create_espeak_synthesizer(seed: int) -> Synthesizer:
    """Return a synthesizer that calls eSpeak NG's C API, because Piper's Python wrapper only phonemizes."""
    library = ctypes.CDLL(espeakbridge.__file__)
    sample_rate = library.espeak_Initialize(AUDIO_OUTPUT_SYNCHRONOUS, 0, bytes(ESPEAK_DATA_DIR), 0)
    library.espeak_ng_SetRandSeed(ctypes.c_long(seed))
    chunks: list[np.ndarray] = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p)
    def collect_samples(samples: ctypes._Pointer[ctypes.c_short], sample_count: int, _events: int) -> int:
        if sample_count > 0:
            chunks.append(np.ctypeslib.as_array(samples, (sample_count,)) / INT16_FULL_SCALE)
        return 0

    def synthesize_text(text: str, speaker: str, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        chunks[:] = [np.zeros(1)]
        library.espeak_SetSynthCallback(collect_samples)
        if library.espeak_SetVoiceByName(speaker.encode()):
            raise ValueError(f"eSpeak NG has no voice {speaker!r}")
        for parameter, (low, high) in ESPEAK_PARAMETER_RANGES.items():
            library.espeak_SetParameter(parameter, int(rng.integers(low, high)), 0)
        encoded_text = text.encode()
        buffer_size = ctypes.c_size_t(len(encoded_text) + 1)
        library.espeak_Synth(encoded_text, buffer_size, 0, POS_CHARACTER, 0, ESPEAK_CHARS_UTF8, None, None)
        return np.concatenate(chunks), sample_rate * rng.uniform(0.93, 1.1)

    return synthesize_text


def synthesize_batch(output_directory: Path, model_path: str, utterances: list[tuple[str, str, int]]) -> None:
    """Write the waveform and digest of each (text, speaker, seed). An empty `model_path` selects eSpeak NG."""
    engine_seed = int(create_rng(utterances).integers(2**20))
    synthesize_text = (
        create_piper_synthesizer(model_path, engine_seed) if model_path else create_espeak_synthesizer(engine_seed)
    )

    def synthesize_utterance(text: str, speaker: str, seed: int) -> tuple[Waveform, str]:
        samples, playback_rate = synthesize_text(text, speaker, create_rng(text, speaker, seed))
        print(flush=True)  # The parent process advances its progress bar on each line of stdout.
        resampled = resample_poly(samples, SAMPLE_RATE // RATE_RESOLUTION_HZ, round(playback_rate / RATE_RESOLUTION_HZ))
        waveform = trim_silence(resampled.astype(np.float32), margin=4)
        return waveform, compute_digest(waveform.tobytes())

    write_arrays(output_directory, (synthesize_utterance(*utterance) for utterance in utterances))


if __name__ == "__main__":
    request = json.load(sys.stdin)
    synthesize_batch(Path(sys.argv[1]), request["model"], request["lines"])
