"""Generated data sets in the layouts of Fluent Speech Commands and ESC-50, for timing and for tests."""

from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import pandas as pd

from slu.augmentation.effects import change_speed
from slu.augmentation.generated_noise import NOISE_GENERATORS
from slu.augmentation.mixing import mix_at_snr
from slu.data.clips import ClipKind, Split
from slu.data.manifests import FSC_ROOT, FSC_SLOTS
from slu.grammar.loading import BUILT_IN_COMMANDS, read_grammar
from slu.runtime.audio.wav import encode_wav
from slu.runtime.grammar.command import Command
from slu.runtime.grammar.sampling import SentenceSampler
from slu.runtime.types import SAMPLE_RATE, Decibels, Seconds, Waveform
from slu.tts.synthesis import TtsPrompt, synthesize_prompts
from slu.tts.voices import ESPEAK_VARIANTS, load_voices

CLIP_SAMPLES = int(2.5 * SAMPLE_RATE)
MAX_SPEECH_SECONDS: Seconds = 2.4
SNR: Decibels = 25.0
SPEAKER_SPLITS = [Split.TEST, Split.VALID, *[Split.TRAIN] * 8]
RECORDINGS_PER_CATEGORY = 4


def write_fluent_speech_commands(output_directory: Path, clip_count: int, cache_directory: Path) -> Path:
    """Write `clip_count` clips of 2.5 s, and return the data set's root directory.

    Each clip is a built-in command in an eSpeak NG voice, with a random speed and its own white noise.
    """
    root, voice, rng = output_directory / FSC_ROOT, load_voices([]).espeak, np.random.default_rng(0)
    grammar = read_grammar([BUILT_IN_COMMANDS], "en", [])
    sampler, intents = SentenceSampler(grammar.strict, rng), grammar.intents[: clip_count // len(SPEAKER_SPLITS)]
    prompts = []
    for (speaker, split), intent in islice(product(zip(ESPEAK_VARIANTS, cycle(SPEAKER_SPLITS)), intents), clip_count):
        text = grammar.to_written_form(sampler.sample_with_intent(intent))
        prompts.append(TtsPrompt(text, text, voice, f"en-us+{speaker}", ClipKind.COMMAND, split, Command(intent)))

    rows = []
    for index, clip in zip(range(clip_count), cycle(synthesize_prompts(prompts, cache_directory, "Speaking"))):
        speaker = str(clip.speaker).rpartition("+")[2]
        speech = change_speed(clip.read(), max(rng.uniform(0.9, 1.1), clip.seconds / MAX_SPEECH_SECONDS))
        white_noise = rng.standard_normal(CLIP_SAMPLES, np.float32)
        speech_offset = int(rng.integers(CLIP_SAMPLES - len(speech)))
        path = f"wavs/speakers/{speaker}/{index}.wav"
        _write_wav(root / path, mix_at_snr(speech, white_noise, SNR, speech_offset))
        rows.append((clip.split, path, speaker, clip.text.capitalize(), *str(clip.intent).split("/")))
    (root / "data").mkdir(exist_ok=True)
    table = pd.DataFrame(rows, columns=["split", "path", "speakerId", "transcription", *FSC_SLOTS])
    for split, split_rows in table.groupby("split"):
        split_rows.drop(columns="split").reset_index(drop=True).to_csv(root / "data" / f"{split}_data.csv")
    return root


def write_esc50(output_directory: Path) -> Path:
    """Write generated recordings of each category that the environments use, and return the root directory."""
    root, rng = output_directory / "ESC-50-master", np.random.default_rng(0)
    generators = [item for environment in NOISE_GENERATORS.values() for item in environment.items()]
    rows = []
    for source_id, (category, generate_noise) in enumerate(RECORDINGS_PER_CATEGORY * generators):
        file_name = f"1-{source_id}-A-0.wav"
        rows.append((file_name, 1, 0, category, False, source_id, "A"))
        _write_wav(root / "audio" / file_name, generate_noise(rng).astype(np.float32))
    (root / "meta").mkdir(exist_ok=True)
    columns = ["filename", "fold", "target", "category", "esc10", "src_file", "take"]
    pd.DataFrame(rows, columns=columns).to_csv(root / "meta" / "esc50.csv", index=False)
    return root


def _write_wav(path: Path, waveform: Waveform) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_wav(waveform))
