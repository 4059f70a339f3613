"""Evaluating several stored models on the same audio. Nothing is trained."""

import numpy as np
import pytest

from slu.augmentation.trials import Trial
from slu.data.clips import Clip, ClipKind
from slu.evaluation import false_alarms
from slu.evaluation.scoring import Scorer
from slu.evaluation.shared_networks import SharedNetworkLoader
from slu.runtime.artifact.files import GRAPH_FILE, StoredModel
from slu.runtime.audio.io import decode_audio
from slu.runtime.onnx_model import OnnxModel
from slu.runtime.types import SAMPLE_RATE
from tests.helpers import FORMAT_1, encode_audio, generate_tone, write_file

MODEL = StoredModel.read(FORMAT_1 / "model")
COMMAND = decode_audio((FORMAT_1 / "absolutely-not.flac").read_bytes())


def test_shared_front_end_runs_once_for_each_waveform(monkeypatch):
    graph = MODEL.files[GRAPH_FILE]
    other_graph = graph + b"\x32\x01x"  # The same network with a doc_string, which is ModelProto's field 6.
    expected_logits = [OnnxModel(graph)(waveform)["logits"] for waveform in (COMMAND, generate_tone())]
    input_ranks, run_graph = [], OnnxModel.__call__

    def run_and_record(model, array):
        input_ranks.append(array.ndim)
        return run_graph(model, array)

    monkeypatch.setattr(OnnxModel, "__call__", run_and_record)
    networks = list(map(SharedNetworkLoader(), [graph, graph, other_graph]))
    for waveform, logits in zip((COMMAND, generate_tone()), expected_logits, strict=True):
        input_ranks.clear()
        for network in networks:
            np.testing.assert_array_equal(network(waveform.copy())["logits"], logits)
        assert input_ranks == [1, 2, 2]  # one waveform, then the features for each distinct graph


def test_silent_non_command_is_rejected_and_not_correct():
    clip = Clip("silence", "digest", 1.0, lambda: np.zeros(SAMPLE_RATE, np.float32), kind=ClipKind.SILENCE)
    scored = Scorer({"model": MODEL}, noise=None).score_trials([Trial(clip)], "")["model"]
    (row,) = scored.build_predictions(MODEL.card.calibration).itertuples()
    assert (row.best_guess, row.confidence, row.answered, row.correct) == (None, 0, False, False)
    assert (scored.compute_confidence(MODEL.card.calibration).tolist(), scored.is_correct.tolist()) == ([0], [False])
    assert scored.drop_unscored().trials == []


def test_false_alarms_decode_each_recording_once(tmp_path, monkeypatch):
    decoded_paths, decode_stream = [], false_alarms.decode_stream

    def decode_and_record(path):
        decoded_paths.append(path)
        return decode_stream(path)

    monkeypatch.setattr(false_alarms, "decode_stream", decode_and_record)
    monkeypatch.setattr(false_alarms, "BLOCKS_PER_BATCH", 1)
    padded_command = np.pad(COMMAND, 2 * SAMPLE_RATE)
    paths = [write_file(tmp_path / name, encode_audio(padded_command)) for name in ("first.wav", "second.wav")]
    reports = false_alarms.measure_false_alarms(dict.fromkeys(["a", "b", "c"], MODEL), paths)
    assert decoded_paths == paths
    assert list(reports) == ["a", "b", "c"]
    for report in reports.values():
        assert report.actions["recording"].tolist() == list(map(str, paths))
        assert report.actions["start"].tolist() == pytest.approx([2, 2], abs=0.5)
        assert report.hours == pytest.approx(2 * len(padded_command) / SAMPLE_RATE / 3600)
