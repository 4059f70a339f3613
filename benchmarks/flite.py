"""Synthetic speech in Flite's voices, which no model is trained on. Needs the `flite` program."""

import subprocess
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from benchmarks.comparison import LabeledWavs
from slu.grammar.loading import Grammar
from slu.runtime.audio.io import decode_audio
from slu.runtime.audio.wav import encode_wav
from slu.runtime.grammar.sampling import SentenceSampler

VOICES = ("slt", "rms", "awb", "kal16")
FILLER_FORMATS = (
    "could you {}",
    "{} please",
    "um, {}",
    "okay, {}",
    "please {}",
    "{}, thanks",
    "can you {} now",
    "hey, {}",
)
COMMAND_COUNT = 100
SENTENCES_PER_VOICE = 7  # The voice changes at this interval, so that each is paired with every intent and filler.


def synthesize_wav(text: str, voice: str) -> bytes:
    """Return `text` spoken in `voice`, as a 16 kHz WAV file."""
    with TemporaryDirectory() as directory:
        output_file = Path(directory, "speech.wav")
        subprocess.run(["flite", "-voice", voice, "-t", text, "-o", output_file], check=True)
        return encode_wav(decode_audio(output_file.read_bytes()))


def build_conditions(grammar: Grammar, negatives_file: Path) -> dict[str, LabeledWavs]:
    """Return commands as written, without "the" and with a filler, then each kind of negative in every voice."""
    sampler = SentenceSampler(grammar.strict, np.random.default_rng(1))
    sentences = list(islice(sampler.cycle_intents(), 10 * COMMAND_COUNT))
    texts_by_condition = {
        "as written": map(grammar.to_written_form, sentences),
        "article dropped": (
            grammar.to_written_form([word for word in words if word != "the"]) for words in sentences if "the" in words
        ),
        "filler added": (
            filler_format.format(grammar.to_written_form(words))
            for words, filler_format in zip(sentences[::-1], cycle(FILLER_FORMATS))
        ),
    }
    conditions: dict[str, LabeledWavs] = {}
    for condition, texts in texts_by_condition.items():
        voices = (voice for voice in cycle(VOICES) for _ in range(SENTENCES_PER_VOICE))
        prompts = zip(islice(texts, COMMAND_COUNT), voices, strict=False)
        conditions[condition] = [
            (synthesize_wav(text, voice), grammar.parse(text)[0].command) for text, voice in prompts
        ]
    for kind, negatives in yaml.load(negatives_file.read_text(), yaml.BaseLoader).items():
        conditions[kind] = [(synthesize_wav(text, voice), None) for text in negatives for voice in VOICES]
    return conditions
