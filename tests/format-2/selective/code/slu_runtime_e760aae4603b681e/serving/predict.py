"""`slu predict`: one line of output for each recording, written as soon as it is ready."""

import csv
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from ..runtime.answer import COLUMNS, Prediction
from ..runtime.errors import AudioError, UserError
from ..runtime.files import STANDARD_INPUT, audio_files, read_bytes
from ..runtime.parallel import parallel_map
from ..runtime.spreadsheet import inert
from .predictor import Predictor


def run(predictor: Predictor, inputs: Sequence[str], form: str, threshold: float | None) -> bool:
    """Returns whether every file could be read."""
    total = sum(1 for _ in _files(inputs))
    if not total:
        raise UserError(f"there are no recordings in {', '.join(inputs)}")

    def predict(file: str) -> tuple[str, Prediction]:
        try:
            return file, predictor.predict(
                read_bytes(sys.stdin.buffer if file == STANDARD_INPUT else Path(file)), threshold
            )
        except AudioError as error:
            return file, Prediction.refusal(error)

    table = csv.writer(sys.stdout, lineterminator="\n")
    if form == "csv":
        table.writerow(["path", *COLUMNS])
    all_read = True
    for file, prediction in tqdm(
        parallel_map(predict, _files(inputs)), total=total, unit="clip", disable=total == 1 or sys.stdout.isatty()
    ):
        if form == "csv":
            table.writerow(map(inert, [file, *prediction.row().values()]))
        else:
            print(json.dumps({"path": file, **asdict(prediction)}, ensure_ascii=False))
        sys.stdout.flush()
        all_read &= prediction.reason not in ("unreadable", "too_long")
    return all_read


def _files(inputs: Sequence[str]) -> Iterator[str]:
    for name in inputs:
        yield from map(str, audio_files(Path(name))) if Path(name).is_dir() else [name]
