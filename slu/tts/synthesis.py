"""Synthesis of prompts to cached clips."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from tqdm import tqdm

from slu.data.clips import Clip, ClipKind, Split
from slu.grammar.pronunciation import join_clitics
from slu.runtime.grammar.command import Command
from slu.runtime.hashing import compute_digest
from slu.runtime.parallel import CPU_COUNT, parallel_map
from slu.runtime.types import SAMPLE_RATE
from slu.storage.cache import CacheItem, CacheSection, ShardedArrayCache
from slu.tts.voices import Voice

PIPER_BATCH_CHARACTERS, ESPEAK_BATCH_CHARACTERS = 2500, 40_000  # about 20 s of synthesis each
ESPEAK_COST, PIPER_COST, HIGH_QUALITY_COST = 1, 20, 120  # approximate relative synthesis time per character
PROMPT_OVERHEAD_CHARACTERS = 8
MAX_WORKERS = 8
MIN_CLIP_SECONDS = 0.1
FINAL_PUNCTUATION = ("", ".", ".", "!", "?")
PROGRESS_BAR_FORMAT = "{l_bar}{bar}| [{elapsed}<{remaining}]"


@dataclass(frozen=True)
class TtsPrompt:
    """One utterance to synthesize.

    `text` is the sentence, and `spoken_text` has its fillers and punctuation too. `seed` distinguishes
    repetitions, and determines the speaking style.
    """

    text: str
    spoken_text: str
    voice: Voice
    speaker: str
    kind: ClipKind
    split: Split
    command: Command | None = None
    seed: int = 0

    @property
    def engine_text(self) -> str:
        return join_clitics(self.spoken_text, self.voice.language)

    @property
    def cache_key(self) -> str:
        return compute_digest(self.voice.identity, self.engine_text, self.speaker, self.seed)


def create_prompt(
    text: str,
    spoken_text: str,
    voice: Voice,
    kind: ClipKind,
    split: Split,
    rng: np.random.Generator,
    command: Command | None = None,
) -> TtsPrompt:
    """Return a prompt with a random speaker and seed, and random final punctuation to vary the intonation."""
    punctuation = FINAL_PUNCTUATION[rng.integers(len(FINAL_PUNCTUATION))] if spoken_text[-1].isalnum() else ""
    speaker = voice.speakers[rng.integers(len(voice.speakers))]
    return TtsPrompt(text, spoken_text + punctuation, voice, speaker, kind, split, command, int(rng.integers(2**48)))


def synthesize_prompts(
    prompts: Sequence[TtsPrompt],
    cache_directory: Path,
    description: str,
    piper_batch_characters: int = PIPER_BATCH_CHARACTERS,
) -> list[Clip]:
    """Return a clip for each distinct prompt whose audio is longer than `MIN_CLIP_SECONDS`.

    Uncached prompts are synthesized and stored in batches, so an interrupted run keeps its finished batches.
    `description` labels the progress bar.
    """
    cache = ShardedArrayCache(CacheSection.SPEECH.get_entry_path(cache_directory))
    prompts_by_key = {prompt.cache_key: prompt for prompt in prompts}
    cached_items = cache.find_items(prompts_by_key)
    uncached_prompts = [prompt for key, prompt in prompts_by_key.items() if key not in cached_items]
    total_cost = sum(map(_estimate_prompt_cost, uncached_prompts))
    with tqdm(
        total=total_cost, desc=description, bar_format=PROGRESS_BAR_FORMAT, smoothing=0, disable=not uncached_prompts
    ) as progress_bar:

        def synthesize_batch(batch: Sequence[TtsPrompt]) -> dict[str, CacheItem]:
            keys = [prompt.cache_key for prompt in batch]
            return cache.add_shard(keys, lambda directory: _run_worker(batch, directory, progress_bar.update))

        batches = _build_batches(uncached_prompts, piper_batch_characters)
        for items in parallel_map(synthesize_batch, batches, min(CPU_COUNT, MAX_WORKERS)):
            cached_items |= items
    clips = [_create_clip(prompt, cached_items[key]) for key, prompt in prompts_by_key.items()]
    return [clip for clip in clips if clip.seconds > MIN_CLIP_SECONDS]


def _build_batches(prompts: Sequence[TtsPrompt], piper_batch_characters: int) -> list[list[TtsPrompt]]:
    """Group `prompts` into batches of a single voice each, with the slowest voices first."""
    batches: list[list[TtsPrompt]] = []
    for voice in sorted(dict.fromkeys(prompt.voice for prompt in prompts), key=_get_character_cost, reverse=True):
        max_characters = piper_batch_characters if voice.model_path else ESPEAK_BATCH_CHARACTERS
        batch_characters = max_characters  # The voice's first prompt starts a new batch.
        for prompt in prompts:
            if prompt.voice != voice:
                continue
            if batch_characters >= max_characters:
                batches.append([])
                batch_characters = 0
            batches[-1].append(prompt)
            batch_characters += _count_characters(prompt)
    return batches


def _count_characters(prompt: TtsPrompt) -> int:
    return len(prompt.spoken_text) + PROMPT_OVERHEAD_CHARACTERS


def _get_character_cost(voice: Voice) -> int:
    if not voice.model_path:
        return ESPEAK_COST
    return HIGH_QUALITY_COST if "high" in voice.name else PIPER_COST


def _estimate_prompt_cost(prompt: TtsPrompt) -> int:
    return _count_characters(prompt) * _get_character_cost(prompt.voice)


def _create_clip(prompt: TtsPrompt, item: CacheItem) -> Clip:
    array, samples_digest = item
    return Clip(
        name=f"{prompt.engine_text} ({prompt.voice.name})",
        digest=compute_digest(prompt.cache_key, samples_digest),
        seconds=array.shape[0] / SAMPLE_RATE,
        read=array,
        kind=prompt.kind,
        command=prompt.command,
        speaker=f"{prompt.voice.name}/{prompt.speaker}",
        split=prompt.split,
        is_synthetic=True,
        text=prompt.text,
        transcript=prompt.spoken_text,
    )


def _run_worker(prompts: Sequence[TtsPrompt], output_directory: Path, report_progress: Callable[[int], object]) -> None:
    """Synthesize `prompts`, which share one voice, in a subprocess. Pass each one's cost to `report_progress`."""
    voice = prompts[0].voice
    utterances = [(prompt.engine_text, prompt.speaker, prompt.seed) for prompt in prompts]
    command = [sys.executable, "-m", "slu.tts.worker", str(output_directory.resolve())]
    with TemporaryFile() as request_file, TemporaryFile("w+", errors="replace") as stderr_file:
        request_file.write(json.dumps({"model": voice.model_path, "lines": utterances}).encode())
        request_file.seek(0)
        with subprocess.Popen(
            command, stdin=request_file, stdout=subprocess.PIPE, stderr=stderr_file, cwd=Path(__file__).parents[2]
        ) as worker:
            costs = map(_estimate_prompt_cost, prompts)
            for _ in worker.stdout or ():
                report_progress(next(costs, 0))
        if worker.returncode:
            stderr_file.seek(0)
            cause = stderr_file.read().strip().rpartition("\n")[2] or f"exit status {worker.returncode}"
            raise OSError(f"speech synthesis with the voice {voice.name!r} failed: {cause}")
