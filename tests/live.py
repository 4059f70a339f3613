"""Streams of synthetic speech, and long-running subprocesses."""

import subprocess
from contextlib import contextmanager
from queue import Queue
from threading import Thread

import numpy as np

from slu.augmentation.mixing import compute_power
from slu.data.clips import ClipKind, Split
from slu.runtime.types import SAMPLE_RATE
from slu.tts.synthesis import TtsPrompt, synthesize_prompts
from slu.tts.voices import load_voices
from tests.helpers import build_environment

LIGHTS_ON_TEXT, TIMER_TEXT = "turn on the kitchen lights", "set a timer for five minutes"
SPEECH_RMS, NOISE_FLOOR_RMS = 0.05, 1e-4
LINE_TIMEOUT_SECONDS = 60


def synthesize_texts(cache_directory, texts, variant="m3"):
    """Return the samples of each of `texts` in the eSpeak NG voice `variant`, scaled to `SPEECH_RMS`, by text.

    One call starts one worker process, which takes longer than the synthesis.
    """
    voice = load_voices([]).espeak
    prompts = [TtsPrompt(text, text, voice, f"en-us+{variant}", ClipKind.COMMAND, Split.TEST) for text in texts]
    waveforms = {clip.text: clip.read() for clip in synthesize_prompts(prompts, cache_directory, "Synthesizing")}
    return {text: x * np.float32(SPEECH_RMS / np.sqrt(compute_power(x))) for text, x in waveforms.items()}


def synthesize_speech(cache_directory, text, variant="m3"):
    return synthesize_texts(cache_directory, [text], variant)[text]


def build_stream(*parts):
    """Concatenate `parts`, each a waveform or a pause's duration in seconds, and add a white noise floor."""
    samples = np.concatenate([np.zeros(int(part * SAMPLE_RATE)) if np.isscalar(part) else part for part in parts])
    return (samples + np.random.default_rng(0).normal(0, NOISE_FLOOR_RMS, len(samples))).astype(np.float32)


def encode_pcm(samples):
    """Return `samples` as raw 16-bit little-endian PCM."""
    return np.round(samples * 32768).astype("<i2").tobytes()


class LineReader:
    """Reads a pipe in a background thread, so that waiting for a line can time out."""

    def __init__(self, pipe):
        self._consumed_lines, self._queue = [], Queue()
        Thread(target=self._enqueue_lines, args=(pipe,), daemon=True).start()

    def _enqueue_lines(self, pipe):
        for line in pipe:
            self._queue.put(line.decode(errors="replace"))
        self._queue.put(None)

    def wait_for_line(self, substring):
        """Return the next line that contains `substring`. Raise `AssertionError` if the pipe closes first."""
        while (line := self._queue.get(timeout=LINE_TIMEOUT_SECONDS)) is not None:
            self._consumed_lines.append(line)
            if substring in line:
                return line
        raise AssertionError(f"the pipe closed with no line containing {substring!r}: {self._consumed_lines}")


@contextmanager
def start_process(*command, cwd=None, **variables):
    """Yield a `Popen` of `command` that has a `stdout_reader` and a `stderr_reader`, and kill it on exit."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, env=build_environment(**variables), **pipes)
    process.stdout_reader, process.stderr_reader = LineReader(process.stdout), LineReader(process.stderr)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
