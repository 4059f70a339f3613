"""A small CTC model with a grammar, trained once by a real `mlflow run`."""

import mlflow
import pandas as pd
import pytest

from slu.data.clips import ClipKind, Split
from slu.tts.synthesis import TtsPrompt, synthesize_prompts
from slu.tts.voices import ESPEAK_VARIANTS, load_voices
from tests.helpers import encode_audio, run_entry_point, write_file

GRAMMAR_YAML = """
language: en
intents:
  Switch:
    data:
      - sentences: ["turn on the {room} lights"]
        slots: {power: true}
      - sentences: ["turn off the {room} lights"]
        slots: {power: false}
  Timer:
    data:
      - sentences: ["set a timer for {2..5:minutes} minutes [in the {room}]"]
  out_of_scope:
    data:
      - sentences: ["turn on the charm"]
lists:
  room:
    values: [kitchen, {in: living room, out: Salón}]
"""
COMMANDS_BY_TEXT = {
    "turn on the kitchen lights": ("Switch", {"power": True, "room": "kitchen"}),
    "could you turn off living room lights": ("Switch", {"power": False, "room": "Salón"}),
    "set a timer for five minutes": ("Timer", {"minutes": 5}),
}
HARD_NEGATIVES = (
    "don't turn on the kitchen lights",
    "are the kitchen lights on?",
    "turn on the garage lights",
    "set a timer for twenty minutes",
    "turn on the kitchen lights and set a timer for two minutes",
    "turn on the charm",
)


@pytest.fixture(scope="session")
def ctc_workspace(tmp_path_factory, cache_directory):
    """A working directory whose store has a model of `sentences.yaml`. `recordings.csv` lists held-out voices."""
    workspace, voice = tmp_path_factory.mktemp("sentences"), load_voices([]).espeak
    write_file(workspace / "sentences.yaml", GRAMMAR_YAML)
    prompts = [
        TtsPrompt(text, text, voice, f"en-us+{variant}", ClipKind.COMMAND, Split.TEST)
        for variant in ESPEAK_VARIANTS[-10:]
        for text in (*COMMANDS_BY_TEXT, *HARD_NEGATIVES)
    ]
    rows = []
    for index, clip in enumerate(synthesize_prompts(prompts, cache_directory, "Synthesizing")):
        intent, slots = COMMANDS_BY_TEXT.get(clip.text, ("out_of_scope", {}))
        write_file(workspace / f"{index}.wav", encode_audio(0.5 * clip.read()))
        row = {"path": f"{index}.wav", "intent": intent, "speaker": clip.speaker, "spoken_text": clip.text}
        rows.append(row | {f"slot.{name}": str(value) for name, value in slots.items()})
    pd.DataFrame(rows).to_csv(workspace / "recordings.csv", index=False)
    parameters = {
        "voices": "espeak",
        "max_clips": 260,
        "epochs": 14,
        "batch_size": 16,
        "copies": 2,
        "second_opinion": "false",
    }
    process = run_entry_point("train_film", workspace, cache_directory, data="sentences.yaml", **parameters)
    assert process.returncode == 0, process.stderr[-3000:]
    return workspace


@pytest.fixture(scope="session")
def ctc_model_directory(ctc_workspace):
    """The path, as a string, of the downloaded model of `ctc_workspace`."""
    mlflow.set_tracking_uri(f"sqlite:///{ctc_workspace}/mlflow.db")
    return mlflow.artifacts.download_artifacts("models:/slu-film/1", dst_path=str(ctc_workspace / "model"))
