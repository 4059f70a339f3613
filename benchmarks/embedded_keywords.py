"""How often a keyword classifier accepts a keyword that directly follows other speech. Each accept is a false one.

    python -m benchmarks.embedded_keywords DATA_DIRECTORY WORK_DIRECTORY [CASE ...]

It uses the `commands-en` models of `benchmarks.accuracy`, and the test splits. Needs Flite.
"""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import flite
from benchmarks.accuracy import ENGLISH_MANIFEST
from benchmarks.live import load_talk_waveforms
from benchmarks.sentences import load_clips
from benchmarks.workspace import create_parser, use_store
from slu.augmentation.mixing import scale_to_snr
from slu.data.clips import Split, filter_commands
from slu.runtime.audio.io import decode_audio
from slu.runtime.audio.silence import trim_silence
from slu.runtime.types import SAMPLE_RATE, Waveform
from slu.serving.predictor import Predictor
from slu.tracking import registry


def trim_tightly(waveform: Waveform) -> Waveform:
    return trim_silence(waveform, below_peak=30, margin=3)


def prepend_lead_in(lead_in: Waveform, keyword: Waveform) -> Waveform:
    """Return up to 1 s of `lead_in` and then `keyword`, at the same level and with no pause."""
    keyword = trim_tightly(keyword)
    return np.concatenate([scale_to_snr(trim_tightly(lead_in)[:SAMPLE_RATE], keyword, 0), keyword])


def build_conditions(data_directory: Path) -> dict[str, list[Waveform]]:
    """Return the test waveforms by kind of lead-in."""
    clips = filter_commands(load_clips(data_directory / ENGLISH_MANIFEST))
    negations = [decode_audio(flite.synthesize_wav("don't", voice)) for voice in flite.VOICES]
    command_pairs = []
    for clip in clips:
        other_commands = (other for other in clips if other.speaker == clip.speaker and other.intent != clip.intent)
        if other_command := next(other_commands, None):
            command_pairs.append(prepend_lead_in(other_command.read(), clip.read()))

    def prepend_to_clips(lead_ins: Sequence[Waveform]) -> list[Waveform]:
        return [prepend_lead_in(lead_in, clip.read()) for lead_in, clip in zip(cycle(lead_ins), clips)]

    return {
        "a synthetic don't": prepend_to_clips(negations),
        "a second of talk": prepend_to_clips(load_talk_waveforms(data_directory, Split.TEST)),
        "the speaker's other command": command_pairs,
    }


def measure_accept_percent(predictor: Predictor, waveforms: Sequence[Waveform]) -> float:
    is_accepted = [not predictor.predict(waveform, sample_rate=SAMPLE_RATE).abstained for waveform in waveforms]
    return 100 * float(np.mean(is_accepted))


def main() -> None:
    parser = create_parser("data_directory", "work_directory")
    parser.add_argument("cases", nargs="*", default=["en"])
    arguments = parser.parse_args()
    use_store(arguments.work_directory)
    conditions = build_conditions(arguments.data_directory)
    false_accepts = {}
    for name in arguments.cases:
        model, _ = registry.read_model(f"models:/{name}@staging")
        predictor = Predictor(model)
        false_accepts[name] = {
            condition: measure_accept_percent(predictor, waveforms) for condition, waveforms in conditions.items()
        }
    print(pd.DataFrame(false_accepts).round(1).to_string())


if __name__ == "__main__":
    main()
