"""Counting the commands that listening models accept in recordings of conversation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from scipy.stats import chi2
from tqdm import tqdm

from slu.runtime.artifact.files import StoredModel
from slu.runtime.audio.io import decode_stream
from slu.runtime.audio.resampling import to_mono
from slu.runtime.parallel import parallel_map
from slu.runtime.types import SAMPLE_RATE, Seconds, Waveform
from slu.serving.listener import Listener, SegmentPrediction
from slu.serving.predictor import Predictor

COLUMNS = ["recording", "start", "intent", "slots", "text", "confidence"]
SECONDS_PER_HOUR = 3600
BLOCKS_PER_BATCH = 60  # of about one second. Listeners wait for each other after each batch.


@dataclass(frozen=True)
class FalseAlarmReport:
    """`actions` has a row for each accepted command, with its recording and its start there in seconds."""

    actions: pd.DataFrame
    hours: float

    @property
    def per_hour(self) -> float:
        return len(self.actions) / self.hours

    @property
    def per_hour_upper_bound(self) -> float:
        """The one-sided 95% bound for a Poisson count, which assumes that false alarms are independent."""
        return float(chi2.ppf(0.95, 2 * len(self.actions) + 2)) / 2 / self.hours


class _RecordingOffset(NamedTuple):
    start: Seconds  # in the concatenated stream
    path: Path


def measure_false_alarms(models: Mapping[str, StoredModel], recordings: Sequence[Path]) -> dict[str, FalseAlarmReport]:
    """Stream the concatenated `recordings`, of any length, to each of `models` as `slu listen` would.

    Each block is decoded once, and only one batch of blocks is in memory.
    """
    listeners = {name: Listener(Predictor(model)) for name, model in models.items()}
    accepted: dict[str, list[SegmentPrediction]] = {name: [] for name in models}
    offsets, duration = [], 0.0
    with tqdm(desc="Listening to the talk", unit="s") as progress:
        for path in recordings:
            offsets.append(_RecordingOffset(duration, path))
            for blocks in batched(map(to_mono, filter(len, decode_stream(path))), BLOCKS_PER_BATCH, strict=False):
                results = parallel_map(partial(_feed_blocks, blocks), listeners.values())
                for name, segments in zip(listeners, results, strict=True):
                    accepted[name] += segments
                for block in blocks:
                    duration += len(block) / SAMPLE_RATE
                progress.update(round(duration) - progress.n)
    reports = {}
    for name, listener in listeners.items():
        rows = [_build_row(segment, offsets) for segment in (*accepted[name], *_filter_accepted(listener.finish()))]
        reports[name] = FalseAlarmReport(pd.DataFrame(rows, columns=COLUMNS), duration / SECONDS_PER_HOUR)
    return reports


def _feed_blocks(blocks: Sequence[Waveform], listener: Listener) -> list[SegmentPrediction]:
    return _filter_accepted(segment for block in blocks for segment in listener.feed(block))


def _filter_accepted(segments: Iterable[SegmentPrediction]) -> list[SegmentPrediction]:
    return [segment for segment in segments if not segment.prediction.abstained]


def _build_row(segment: SegmentPrediction, offsets: Sequence[_RecordingOffset]) -> dict[str, object]:
    offset = max(offset for offset in offsets if offset.start <= segment.start)
    start = round(segment.start - offset.start, 2)
    return {"recording": str(offset.path), "start": start, **segment.prediction.to_row()}
