import csv
import io
import json
import signal
import sys
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slu.cli import main
from slu.runtime.audio.io import decode_audio
from slu.runtime.errors import AudioError, UserError
from slu.runtime.prediction import Prediction
from slu.serving.log.recorder import MAX_PENDING_UTTERANCES, Recorder
from slu.serving.log.rows import LabelSource, LogRow
from slu.serving.log.store import UnknownUtteranceError, UtteranceLog
from tests.helpers import FORMAT_2, PROJECT_ROOT, generate_tone, run_process, write_file
from tests.live import start_process
from tests.logs import ANSWER, START_TIME, add_utterance, build_abstention, confirm_row, label_row

WRITER_PRELUDE = """
import itertools, resource, sys
from datetime import UTC, datetime
from pathlib import Path
from slu.runtime.prediction import Prediction
from slu.serving.log.rows import LogRow
from slu.serving.log.store import UtteranceLog

log = UtteranceLog(Path(sys.argv[1]))
def add_utterance(byte_count):
    row = LogRow.from_prediction(datetime.now(UTC), Prediction("Go", abstained=False), "1")
    log.add_utterance(row, bytes(byte_count))
"""


@pytest.fixture
def log(tmp_path):
    return UtteranceLog(tmp_path / "log")


def read_cells(log):
    with (log.directory / "manifest.csv").open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def save_as_spreadsheet(log, rows):
    """Replace the manifest as Excel does in much of Europe: with semicolons, CRLF and decimal commas."""
    stream = io.StringIO()
    writer = csv.DictWriter(stream, list(rows[0]), delimiter=";")
    writer.writeheader()
    writer.writerows(row | {"confidence": row["confidence"].replace(".", ",")} for row in rows)
    write_file(log.directory / "saved", stream.getvalue()).replace(log.directory / "manifest.csv")


def assert_consistent(log):
    audio_paths = sorted(f"audio/{path.name}" for path in log.directory.glob("audio/*.wav"))
    assert sorted(row["path"] for row in read_cells(log)) == audio_paths


def test_listen_logs_answers_and_abstentions_for_owner_only(tmp_path, capsys):
    model_directory, log_directory = FORMAT_2 / "sentences", tmp_path / "log"
    previous_handler = signal.getsignal(signal.SIGTERM)
    for name in ("set-a-timer-for-five-minutes", "open-the-window"):
        source = FORMAT_2 / "clips" / f"{name}.flac"
        assert main(["listen", str(model_directory), str(source), "--log-dir", str(log_directory)]) == 0
    signal.signal(signal.SIGTERM, previous_handler)

    answer, abstention = read_cells(UtteranceLog(log_directory))
    assert (answer["label_source"], answer["intent"], answer["slots"]) == ("model", "Timer", '{"minutes": 5}')
    assert float(answer["confidence"]) == pytest.approx(json.loads(capsys.readouterr().out)["confidence"], abs=1e-4)
    assert answer["model_version"].startswith("sentences from run ")
    assert (abstention["label_source"], abstention["intent"]) == ("unlabeled", "")
    assert len(decode_audio((log_directory / answer["path"]).read_bytes())) > 16_000
    for path in (log_directory, *log_directory.rglob("*")):
        assert path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600), path


@pytest.mark.parametrize("name", ["manifest.csv", "audio/a.wav", ".git/HEAD"])
def test_log_refuses_directory_with_other_files(tmp_path, name):
    tmp_path.chmod(0o755)
    write_file(tmp_path / name, "path,intent\n")
    paths = set(tmp_path.rglob("*"))
    with pytest.raises(UserError, match="has files and is not a log"):
        UtteranceLog(tmp_path)
    assert (set(tmp_path.rglob("*")), tmp_path.stat().st_mode & 0o777) == (paths, 0o755)


def test_log_refuses_to_open_without_its_manifest(log):
    confirm_row(log, add_utterance(log, 0))
    (log.directory / "manifest.csv").unlink()
    with pytest.raises(UserError, match=r"manifest\.csv is missing"):
        UtteranceLog(log.directory)


def test_eviction_removes_only_oldest_unreviewed_utterances(tmp_path):
    UtteranceLog(tmp_path, 0.1)
    log, other_file = UtteranceLog(tmp_path), write_file(tmp_path / "audio" / "mine.wav", "not the log's")
    confirmed_row = confirm_row(log, add_utterance(log, 0))
    corrected_row = label_row(log, add_utterance(log, 1), "out_of_scope")
    new_rows = []
    for index in range(2, 20):
        new_rows.append(add_utterance(log, index))
        assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) <= 100_000
    first_row, second_row, *other_rows = log.read_rows()
    assert (first_row, second_row) == (confirmed_row, corrected_row)
    assert 2 <= len(other_rows) <= 4
    assert other_rows == new_rows[-len(other_rows) :]
    assert other_file.exists()


def test_log_full_of_reviewed_utterances_reports_once_and_recovers(tmp_path, capsys):
    log = UtteranceLog(tmp_path, 0.04)
    rows = [confirm_row(log, add_utterance(log, index)) for index in range(2)]
    with Recorder(log) as recorder:
        for _ in range(3):
            recorder.record_utterance(generate_tone(), ANSWER, "1")
        recorder.wait_until_written()
        assert log.read_rows() == rows
        assert capsys.readouterr().err.count("reviewed utterances are never evicted") == 1
        UtteranceLog(tmp_path, 1)
        recorder.record_utterance(generate_tone(), ANSWER, "1")
    assert (len(log.read_rows()), recorder.failure) == (3, None)


def test_recorder_returns_while_log_is_blocked(log, monkeypatch):
    is_unblocked, rows = Event(), []
    monkeypatch.setattr(log, "add_utterance", lambda row, _: is_unblocked.wait(60) and rows.append(row))
    with Recorder(log) as recorder:
        for _ in range(MAX_PENDING_UTTERANCES + 1):
            recorder.record_utterance(generate_tone(), ANSWER, "1")
        assert (rows, "waiting for the disk" in recorder.failure) == ([], True)
        is_unblocked.set()
    assert len(rows) == MAX_PENDING_UTTERANCES


def test_recorder_keeps_exact_samples_and_skips_unscored_audio(log):
    samples = np.random.default_rng(0).integers(-(2**15), 2**15, 8000).astype(np.float32) / 2**15
    with Recorder(log) as recorder:
        recorder.record_utterance(samples, Prediction.from_error(AudioError("no_speech", "silent")), "1")
        recorder.record_utterance(samples[:800], build_abstention(), "1")
        recorder.record_utterance(np.tile(samples, 62), build_abstention(), "1")
        recorder.record_utterance(samples, build_abstention(), "1")
    (row,) = log.read_rows()
    np.testing.assert_array_equal(decode_audio(log.read_audio(row.id)), samples)


def test_failed_writes_leave_log_unchanged(log):
    """A limit on file size fails a write halfway, as a full disk does."""
    row = confirm_row(log, add_utterance(log, 0))
    manifest = (log.directory / "manifest.csv").read_bytes()
    script = f"""{WRITER_PRELUDE}
for max_bytes, write in [
    ({len(manifest) + 20}, lambda: add_utterance(10)),
    ({len(manifest) + 20}, lambda: add_utterance(10_000)),
    (20, lambda: log.update_row("{row.id}", LogRow.without_label)),
]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, -1))
    try:
        write()
    except OSError as error:
        print(error.strerror)
"""
    process = run_process(sys.executable, "-c", script, log.directory, cwd=PROJECT_ROOT)
    assert process.stdout.splitlines() == ["File too large"] * 3, process.stderr
    assert (log.directory / "manifest.csv").read_bytes() == manifest
    assert_consistent(log)
    assert not list(log.directory.rglob("*.tmp"))


def test_labels_survive_concurrent_eviction_and_kill(tmp_path):
    log = UtteranceLog(tmp_path, 1)
    script = f"""{WRITER_PRELUDE}
import time
for index in itertools.count():
    add_utterance(20_000)
    print("written", flush=True)
    time.sleep(0.002)
"""
    labeled_rows = []
    with start_process(sys.executable, "-c", script, tmp_path, cwd=PROJECT_ROOT) as process:
        while len(labeled_rows) < 10:
            for _ in range(10):
                process.stdout_reader.wait_for_line("written")
            try:
                labeled_rows.append(label_row(log, log.read_rows()[-1], "Stop"))
            except UnknownUtteranceError:  # It was evicted between the two calls.
                continue
    rows = UtteranceLog(tmp_path).read_rows()
    assert {row.id for row in rows if row.is_reviewed} == {row.id for row in labeled_rows}
    assert len(rows) <= 50
    assert_consistent(log)


def test_log_recovers_from_truncated_last_row(log):
    confirmed_row, manifest_path = confirm_row(log, add_utterance(log, 0)), log.directory / "manifest.csv"
    start = manifest_path.stat().st_size
    last_row = add_utterance(log, 1, replace(ANSWER, transcript="افتح, النافذة"))
    content = manifest_path.read_bytes()
    for end in range(start, len(content), 3):
        manifest_path.write_bytes(content[:end])
        reopened_log = UtteranceLog(log.directory)
        new_row = add_utterance(reopened_log, 2)
        first_row, recovered_row, third_row = UtteranceLog(log.directory).read_rows()
        assert (first_row, third_row) == (confirmed_row, new_row)
        assert (recovered_row.path, recovered_row.is_reviewed) == (last_row.path, False)
        reopened_log.delete_utterance(new_row.id)


def test_log_keeps_spreadsheet_edits_and_rows_that_it_overwrote(log):
    for index, prediction in enumerate([ANSWER, ANSWER, build_abstention()]):
        add_utterance(log, index, prediction)
    rows = [row | {"notes": ""} for row in read_cells(log)]
    rows[0] |= {"label_source": "Confirmed", "notes": "loud; clear"}
    rows[1] |= {"intent": "Switch"}
    rows[2] |= {"intent": "Switch", "text": "kitchen lights please"}
    add_utterance(log, 3)
    save_as_spreadsheet(log, rows)
    add_utterance(log, 4)

    rows = UtteranceLog(log.directory).read_rows()
    assert [(row.label_source, row.intent, row.is_protected) for row in rows] == [
        (LabelSource.CONFIRMED, "Timer", True),
        (LabelSource.MODEL, "Switch", True),
        (LabelSource.CORRECTED, "Switch", True),
        (LabelSource.UNLABELED, "", False),
        (LabelSource.MODEL, "Timer", False),
    ]
    assert read_cells(log)[0]["notes"] == "loud; clear"
    assert (log.directory / "manifest.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [(b",model,", b",yes,", "row 2: label_source is 'yes'"), (b"Timer", b"Minuter\xede", "not UTF-8")],
)
def test_malformed_manifest_is_reported_and_not_rewritten(log, old, new, expected_message):
    add_utterance(log, 0)
    manifest_path = log.directory / "manifest.csv"
    content = write_file(manifest_path, manifest_path.read_bytes().replace(old, new)).read_bytes()
    with pytest.raises(UserError, match=expected_message):
        add_utterance(UtteranceLog(log.directory), 1)
    assert manifest_path.read_bytes() == content


@given(st.text() | st.sampled_from(["=1+1", "'=x", "@a", "-5", "+ 1", "007", "7:30", "TRUE", "1e5", " =x", "a\nb"]))
def test_text_cells_are_inert_and_round_trip(text):
    cells = LogRow.from_prediction(START_TIME, build_abstention(text), "1").to_cells()
    assert not cells["transcript"].startswith(("=", "+", "-", "@", "\t", "\r", " "))
    assert cells["transcript"] not in ("007", "7:30", "TRUE", "1e5")
    assert LogRow.from_cells(cells).transcript == " ".join(text.split())
