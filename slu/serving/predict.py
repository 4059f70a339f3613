"""`slu predict`: one line of output for each recording, written as soon as it is ready."""

import csv
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from ..runtime.audio.files import STANDARD_INPUT, find_audio_files, read_audio_bytes
from ..runtime.errors import AudioError, UserError
from ..runtime.formatting import escape_csv_formula
from ..runtime.parallel import parallel_map
from ..runtime.prediction import COLUMNS, Prediction
from .console import get_standard_input, require_standard_output
from .predictor import Predictor


def predict_files(predictor: Predictor, inputs: Sequence[str], output_format: str, threshold: float | None) -> bool:
    """Print a prediction for each file in `inputs`, and return whether all of them could be decoded."""
    require_standard_output()
    file_count = sum(1 for _ in _expand_directories(inputs))
    if not file_count:
        raise UserError(f"there are no recordings in {', '.join(inputs)}")

    def predict_file(path: str) -> tuple[str, Prediction]:
        try:
            audio = read_audio_bytes(get_standard_input() if path == STANDARD_INPUT else Path(path))
        except AudioError as error:
            return path, Prediction.from_error(error)
        return path, predictor.predict(audio, threshold)

    writer = csv.writer(sys.stdout, lineterminator="\n")
    if output_format == "csv":
        writer.writerow(["path", *COLUMNS])
    all_decoded, results = True, parallel_map(predict_file, _expand_directories(inputs))
    for path, prediction in tqdm(
        results, total=file_count, unit="clip", disable=file_count == 1 or sys.stdout.isatty()
    ):
        if output_format == "csv":
            writer.writerow(map(escape_csv_formula, [path, *prediction.to_row().values()]))
        else:
            print(json.dumps({"path": path, **asdict(prediction)}, ensure_ascii=False))
        sys.stdout.flush()
        all_decoded &= prediction.reason not in ("unreadable", "too_long")
    return all_decoded


def _expand_directories(inputs: Sequence[str]) -> Iterator[str]:
    for path in inputs:
        yield from map(str, find_audio_files(Path(path))) if Path(path).is_dir() else [path]
