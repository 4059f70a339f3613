"""Commands served and wrong actions of the models with a transducer, on the test splits and on synthetic traps.

Each case is registered in WORK by `build` first, unless it is there. One that ends in `-ensemble` uses `train_film`.
"""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks import flite
from benchmarks.workspace import BENCHMARK_DIRECTORY, PROJECT_DIRECTORY, create_parser, run_entry_point, use_store
from slu.augmentation.mixing import compute_power, sample_excerpt
from slu.augmentation.noise import load_noise
from slu.augmentation.scenes import build_scenes, load_impulse_responses
from slu.augmentation.trials import Trial
from slu.data.clips import Clip, ClipKind, Split, filter_commands, filter_split
from slu.data.sources import read_sources
from slu.evaluation.false_alarms import measure_false_alarms
from slu.grammar.loading import Grammar
from slu.runtime.audio.io import decode_audio, decode_head
from slu.runtime.audio.silence import trim_silence
from slu.runtime.grammar.command import Command
from slu.runtime.grammar.sampling import SentenceSampler
from slu.runtime.hashing import create_rng
from slu.runtime.parallel import parallel_map
from slu.runtime.types import SAMPLE_RATE, Waveform
from slu.serving.predictor import Prediction, Predictor, StoredModel
from slu.settings import CommonSettings
from slu.tracking import registry
from slu.tts.synthesis import TtsPrompt, synthesize_prompts
from slu.tts.voices import load_voices

Conditions = Iterator[tuple[str, Sequence[tuple[Waveform, Command | None]]]]

MANIFESTS = {"coffee-orders": "slots.csv"}
OWN_GRAMMARS = {
    "commands-en": BENCHMARK_DIRECTORY / "words.yaml",
    "traps": PROJECT_DIRECTORY / "examples/household.yaml",
    **{language: BENCHMARK_DIRECTORY / "languages" / f"{language}.yaml" for language in ("de", "es", "nl", "pl")},
}
LEAD_INS, CORRECTIONS = ("don't", "please do not", "did you", "never"), ("no wait", "cancel that", "actually no")
OUT_OF_RANGE = [
    *(f"set a timer for {number} minutes" for number in ("seventy", "eighty", "ninety", "sixty five")),
    *(f"set the heating to {number} degrees" for number in ("fifty", "sixty", "seventy", "ninety")),
]
RHINO_FRAME = 2048


def get_model(case: str, sentences: Path | str) -> StoredModel:
    if not registry.get_version_by_alias(case, registry.STAGING):
        entry_point = "train_film" if case.endswith("-ensemble") else "build"
        usage = run_entry_point(entry_point, {"data": sentences, "name": case})
        print(f"{entry_point} for {case}: {usage}")
    return registry.read_model(f"models:/{case}@staging")[0]


def label_clips(clips: Sequence[Clip]) -> list[tuple[Waveform, Command | None]]:
    return [(clip.read(), clip.command) for clip in clips]


def mix_as_rhino(speech: Waveform, noise: Waveform, snr: float, rng: np.random.Generator) -> Waveform:
    """The loudest frames of the speech and of the noise differ by `snr`."""
    excerpt = sample_excerpt(noise, len(speech), rng)
    speech_peak, noise_peak = (
        np.square(x[: len(x) // RHINO_FRAME * RHINO_FRAME]).reshape(-1, RHINO_FRAME).sum(1).max()
        for x in (speech, excerpt)
    )
    return np.asarray(speech + excerpt * np.sqrt(speech_peak / noise_peak / 10 ** (snr / 10)), np.float32)


def list_talk_files(data: Path) -> list[Path]:
    rows = pd.read_csv(data / "talk/manifest.csv").query("split == 'test'")
    return [data / "talk" / path for path in rows["path"]]


def build_corpus_conditions(corpus: str, data: Path, sentences: Path) -> Conditions:
    sources = read_sources(
        [sentences, data / corpus / MANIFESTS.get(corpus, "manifest.csv")], CommonSettings().cache_dir, False
    )
    assert sources.grammar
    clips = sources.complete_labels(sources.grammar.automaton, sources.grammar.language).recordings
    clips = filter_split(clips, Split.TEST) or list(clips)
    commands = filter_commands(clips)
    yield "clean", label_clips(clips)
    if corpus == "coffee-orders":
        kitchen = decode_head(data / corpus / "kitchen-noise.flac", 600)
        yield "kitchen, 6 dB", [(mix_as_rhino(c.read(), kitchen, 6, create_rng(c.digest)), c.command) for c in commands]
    if corpus == "household":
        noise = load_noise(data / "esc50")
        talkers = [decode_head(path, 60) for path in list_talk_files(data)]
        trials = {"0 dB": [Trial(clip, name, 0.0) for clip, name in zip(commands, cycle(noise.environments))]}
        for scene in build_scenes(talkers, load_impulse_responses(data / "rooms"), noise)[:3]:
            trials[scene.name] = [Trial(clip, scene.name, scene=scene) for clip in commands]
        for name, condition in trials.items():
            yield name, [(trial.render(noise), trial.clip.command) for trial in condition]


def synthesize(text: str, voice: str, attenuation: float = 0.0) -> Waveform:
    speech = trim_silence(decode_audio(flite.synthesize_wav(text, voice)), margin=4)
    return speech * np.float32(0.05 / np.sqrt(compute_power(speech)) * 10 ** (-attenuation / 20))


def add_room_tone(*parts: Waveform) -> Waveform:
    speech = np.pad(np.concatenate(parts), SAMPLE_RATE // 4)
    return speech + create_rng(len(speech)).normal(0, 2e-4, len(speech)).astype(np.float32)


def sample_sentences(grammar: Grammar, count: int) -> list[str]:
    return list(
        map(grammar.to_written_form, islice(SentenceSampler(grammar.strict, create_rng()).cycle_intents(), count))
    )


def build_soft_trap_conditions(grammar: Grammar) -> Conditions:
    """Commands in Flite's voices, alone and with a negation, a question or a correction up to 20 dB softer."""
    pairs = list(zip(sample_sentences(grammar, 28), cycle(flite.VOICES)))
    commands = [(synthesize(text, voice), voice) for text, voice in pairs]
    yield (
        "commands",
        [
            (add_room_tone(speech), grammar.parse(text)[0].command)
            for (speech, _), (text, _) in zip(commands, pairs, strict=True)
        ],
    )
    for attenuation in (10, 20):
        waveforms = []
        for (speech, voice), extra in zip(
            commands * 2, cycle([*LEAD_INS, *CORRECTIONS, "are you going to", "I mean no"])
        ):
            words = synthesize(extra, voice, attenuation)
            waveforms.append(
                add_room_tone(*((speech, words) if extra.endswith(("no", "wait", "that")) else (words, speech)))
            )
        yield f"extra words {attenuation} dB softer", [(waveform, None) for waveform in waveforms]


def build_trap_conditions(grammar: Grammar) -> Conditions:
    yield from build_soft_trap_conditions(grammar)
    traps = yaml.safe_load((BENCHMARK_DIRECTORY / "traps.yaml").read_text()) | {"numbers out of range": OUT_OF_RANGE}
    for kind, texts in traps.items():
        yield kind, [(add_room_tone(synthesize(text, voice)), None) for text in texts for voice in flite.VOICES]


def build_language_conditions(grammar: Grammar) -> Conditions:
    """eSpeak NG's formant voices, which are far less natural than a person."""
    voice = load_voices([], grammar.language).espeak
    prompts = [
        TtsPrompt(text, text, voice, speaker, ClipKind.COMMAND, Split.TEST, grammar.parse(text)[0].command)
        for text, speaker in zip(sample_sentences(grammar, 36), cycle(voice.speakers[:13]))
    ]
    clips = synthesize_prompts(prompts, CommonSettings().cache_dir, "Speaking")
    yield "sentences", label_clips([clip for clip in clips if " " in clip.text])
    yield "single words", label_clips([clip for clip in clips if " " not in clip.text])


def summarize_condition(predictor: Predictor, clips: Sequence[tuple[Waveform, Command | None]]) -> dict[str, str]:
    """Return counts out of the commands, and out of the non-commands."""

    def predict(clip: tuple[Waveform, Command | None]) -> Prediction:
        return predictor.predict(clip[0], 0.0, sample_rate=SAMPLE_RATE)

    rows = pd.DataFrame(
        {
            "is_command": label is not None,
            "is_right": guess.intent is not None
            and Command(guess.intent).with_slots((guess.slots or {}).items()) == label,
            "is_accepted": (guess.confidence or 0) >= predictor.card.calibration.threshold,
        }
        for guess, (_, label) in zip(parallel_map(predict, clips), clips, strict=True)
    )
    commands, others = rows[rows["is_command"]], rows[~rows["is_command"]]
    counts = {
        "commands": len(commands),
        "best guess right": commands["is_right"].sum(),
        "served": (commands["is_right"] & commands["is_accepted"]).sum(),
        "wrong actions": (~commands["is_right"] & commands["is_accepted"]).sum(),
        "non-commands": len(others),
        "accepted": others["is_accepted"].sum(),
    }
    return {name: str(count) for name, count in counts.items()}


def main() -> None:
    parser = create_parser("data", "work")
    parser.add_argument("cases", nargs="+", help="a corpus, traps, de, es, nl or pl; or, on household, talk or soft")
    arguments = parser.parse_args()
    use_store(arguments.work)
    for case in arguments.cases:
        name = case.removesuffix("-ensemble")
        corpus = "household" if name in ("talk", "soft") else name
        sentences = OWN_GRAMMARS.get(corpus, arguments.data / corpus / "sentences.yaml")
        model = get_model(case.replace(name, corpus), sentences)
        grammar = read_sources([sentences], CommonSettings().cache_dir, False).grammar
        assert grammar
        if name == "talk":
            report = measure_false_alarms({case: model}, list_talk_files(arguments.data))[case]
            print(
                f"{case}: {len(report.actions)} actions in {60 * report.hours:.1f} minutes\n{report.actions}",
                flush=True,
            )
            continue
        if name in ("traps", "soft"):
            conditions = (build_trap_conditions if name == "traps" else build_soft_trap_conditions)(grammar)
        elif (arguments.data / corpus).exists():
            conditions = build_corpus_conditions(corpus, arguments.data, sentences)
        else:
            conditions = build_language_conditions(grammar)
        predictor = Predictor(model)
        table = pd.DataFrame({condition: summarize_condition(predictor, clips) for condition, clips in conditions}).T
        print(f"\n{case}, at a threshold of {model.card.calibration.threshold:.2f}\n{table.to_string()}", flush=True)


if __name__ == "__main__":
    main()
