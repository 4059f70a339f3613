"""Text-to-speech voices: Piper's neural voices, and the formant voices of the eSpeak NG that Piper bundles."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from slu.grammar.pronunciation import get_espeak_language
from slu.runtime.errors import UserError
from slu.runtime.grammar.normalization import get_base_language
from slu.runtime.hashing import compute_digest
from slu.storage.hub import DownloadError, HubFile, download_files
from slu.tts.default_voices import ESPEAK, get_default_voices

PIPER_REPOSITORY = "rhasspy/piper-voices"
PIPER_NAME_PATTERN = re.compile(r"(([a-z]+)_[A-Z]+)-([\w.]+)-(x_low|low|medium|high)")
ENGLISH_ACCENTS = ("en-us", "en-us", "en-us", "en-us-nyc", "en", "en-gb-x-rp", "en-gb-scotland", "en-029")
ESPEAK_VARIANTS = """
m1 m2 m3 m4 m5 m6 m7 m8 f1 f2 f3 f4 f5 Alex Alicia Andrea Andy Annie Denis Gene Hugo Jacky Lee Mario Michael
Mike anika antonio aunty belinda boris ed grandma grandpa gustave linda marcelo michel miguel paul pedro
quincy rob robert shelby steph steph2 steph3 travis victor zac
""".split()


@dataclass(frozen=True)
class Voice:
    """`model_path` is a Piper ONNX file, or empty for eSpeak NG. `identity` identifies the voice in cache keys."""

    name: str
    identity: str
    language: str
    speakers: tuple[str, ...]
    model_path: str = ""


@dataclass(frozen=True)
class VoiceSet:
    """The training voices of each engine, and the voice that is held out for the test split."""

    piper: tuple[Voice, ...]
    espeak: Voice
    held_out: Voice | None


def load_voices(names: Sequence[str], language: str = "en") -> VoiceSet:
    """Load the voices in `names`, and the eSpeak NG voice of `language`.

    The last of several Piper voices is held out. A single voice has its last speakers held out, if it has several.
    """
    piper_voices = [_load_piper_voice(name) for name in names if name != ESPEAK]
    espeak_voice = _create_espeak_voice(language)
    if not names:
        return VoiceSet((), espeak_voice, None)
    if not piper_voices:
        return VoiceSet((), *_split_speakers(espeak_voice))
    *training_voices, held_out_voice = piper_voices if len(piper_voices) > 1 else _split_speakers(piper_voices[0])
    return VoiceSet(tuple(training_voices), espeak_voice, held_out_voice)


def load_test_voice(names: Sequence[str], language: str) -> tuple[Voice, str | None]:
    """Return the last voice in `names`, or else the first default of `language`, which is a quick one.

    If it cannot be downloaded, return the eSpeak NG voice. The second value is then its name, and otherwise None.
    """
    name = names[-1] if names else get_default_voices(language)[0]
    try:
        return _create_espeak_voice(language) if name == ESPEAK else _load_piper_voice(name), None
    except DownloadError:
        return _create_espeak_voice(language), name


def get_voice_language(names: Sequence[str], default: str = "en") -> str:
    """Return the language of the first Piper voice in `names`, or `default` if there is none."""
    piper_name = next((name for name in names if name != ESPEAK), None)
    if piper_name is None:
        return default
    return get_base_language(piper_name) if list_voice_files(piper_name) else _load_piper_voice(piper_name).language


def list_voice_files(name: str) -> list[HubFile]:
    """Return the model and configuration files to download for the voice `name`: none for eSpeak NG or a local file."""
    if name == ESPEAK or name.endswith(".onnx"):
        return []
    if not (match := PIPER_NAME_PATTERN.fullmatch(name)):
        raise UserError(
            f"voices: {name!r} is neither espeak, a Piper voice such as en_US-john-medium, nor an .onnx file"
        )
    locale, language, speaker, quality = match.groups()
    path_stem = f"{language}/{locale}/{speaker}/{quality}/{name}"
    return [HubFile(PIPER_REPOSITORY, path_stem + suffix) for suffix in (".onnx", ".onnx.json")]


def _split_speakers(voice: Voice) -> tuple[Voice, Voice]:
    """Return `voice` with the first four fifths of its speakers for training, and with the remainder for the test.

    An eSpeak NG speaker is `accent+variant`, and a variant is held out in every accent. A single speaker is in both.
    """
    variant_count = len({speaker.rpartition("+")[2] for speaker in voice.speakers})
    speakers_per_variant = len(voice.speakers) // variant_count
    split_index = variant_count * 4 // 5 * speakers_per_variant
    training_voice = replace(voice, speakers=voice.speakers[:split_index] or voice.speakers)
    return training_voice, replace(voice, speakers=voice.speakers[split_index:])


def _load_piper_voice(name: str) -> Voice:
    if hub_files := list_voice_files(name):
        model_path, config_path = download_files(hub_files)
        identity = name
    else:
        model_path, config_path = Path(name), Path(f"{name}.json")
        if not (model_path.is_file() and config_path.is_file()):
            raise UserError(f"voices: {model_path} and {config_path} must both exist")
        identity = compute_digest(model_path.read_bytes(), config_path.read_bytes())
    try:
        config = json.loads(config_path.read_bytes())
        language, speakers = config["espeak"]["voice"], tuple(map(str, range(config["num_speakers"])))
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"voices: {config_path} is not a valid Piper voice configuration") from error
    return Voice(Path(name).name, identity, language, speakers, str(model_path))


def _create_espeak_voice(language: str) -> Voice:
    accents = ENGLISH_ACCENTS if get_base_language(language) == "en" else (get_espeak_language(language),)
    speakers = tuple(f"{accent}+{variant}" for variant in ESPEAK_VARIANTS for accent in accents)
    return Voice("espeak-ng", "espeak-ng", language, speakers)
