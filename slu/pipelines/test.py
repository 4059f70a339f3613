"""`slu test`: compare a model's answers with a manifest's labels, for a user's CI. It writes nothing."""

from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from slu.data.manifests import ManifestEntry, list_recordings
from slu.evaluation.regression import LabelChecker, Outcome, Verdict
from slu.reporting.test import format_failure, format_summary
from slu.runtime.artifact.files import StoredModel
from slu.runtime.audio.files import read_audio_bytes
from slu.runtime.errors import AudioError, UserError, raise_problems
from slu.runtime.parallel import parallel_map
from slu.runtime.prediction import Prediction
from slu.serving.context_file import ContextFile
from slu.serving.handle import ModelHandle
from slu.serving.predictor import validate_threshold


def run_regression_test(
    load_model: Callable[[], tuple[StoredModel, str | None]],
    manifest: Path,
    min_answered: float,
    threshold: float | None,
    context_path: Path | None,
) -> int:
    """Print each failure, and return 1 for a wrong answer or too few correct ones. Bad input raises `UserError`."""
    validate_threshold(threshold)
    if not 0 <= min_answered <= 1:
        raise UserError(f"--min-answered must be between 0 and 1, not {min_answered}")
    entries = _read_entries(manifest)
    model, version = load_model()
    handle = ModelHandle(model, version)
    if context_path:
        ContextFile(context_path, [handle])
    checker = LabelChecker(model, handle.predictor.context)
    expectations = checker.build_expectations(entries)
    unknown_intents = [
        f"{entry.location}: the model has no intent {command.intent!r}"
        for entry, command, _ in expectations
        if command and command.intent not in model.card.intents
    ]
    raise_problems(manifest, unknown_intents)

    def predict_entry(entry: ManifestEntry) -> Prediction:
        try:
            return handle.predictor.predict(read_audio_bytes(entry.path), threshold)
        except AudioError as error:
            return Prediction.from_error(error)

    verdicts: list[Verdict] = []
    problems = []
    predictions = tqdm(parallel_map(predict_entry, entries), total=len(entries), unit="clip", leave=False, disable=None)
    for prediction, expectation in zip(predictions, expectations, strict=True):
        if prediction.reason in ("unreadable", "too_long"):
            problems.append(f"{expectation.entry.location}: {expectation.entry.path}: {prediction.detail}")
            continue
        verdicts.append(checker.judge_prediction(expectation, prediction))
        if verdicts[-1].outcome in (Outcome.WRONG, Outcome.REFUSED):
            tqdm.write(format_failure(verdicts[-1]))
    raise_problems(manifest, problems)

    outcomes = [verdict.outcome for verdict in verdicts]
    command_count = sum(expectation.command is not None for expectation in expectations)
    answered_fraction = outcomes.count(Outcome.CORRECT) / command_count if command_count else 1
    has_passed = Outcome.WRONG not in outcomes and answered_fraction >= min_answered
    print(format_summary(verdicts, model.automaton is not None, min_answered, has_passed))
    return int(not has_passed)


def _read_entries(manifest: Path) -> list[ManifestEntry]:
    if not manifest.exists():
        raise UserError(f"no such file or directory: {manifest}")
    problems: list[str] = []
    entries = list_recordings(manifest, problems)
    raise_problems(manifest, problems if problems or entries else ["there are no recordings in it"])
    return entries
