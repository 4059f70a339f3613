"""What the page shows about a whole log: the answer rate over time, and the wordings that the grammar lacks."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from itertools import islice
from typing import Literal

from ...runtime.grammar.command import OUT_OF_SCOPE
from ..log.rows import LabelSource, LogRow
from .sentences import SentenceParser

MIN_PERIODS, MAX_PERIODS = 7, 30
MAX_WORDINGS = 8
PERIOD_LENGTHS = {"hour": timedelta(hours=1), "day": timedelta(days=1)}


@dataclass
class Period:
    """The counts of utterances from `start`. `wrong` answers are those that a person corrected."""

    start: datetime
    answered: int = 0
    wrong: int = 0
    abstained: int = 0


@dataclass(frozen=True)
class AnswerRates:
    unit: Literal["hour", "day"]
    periods: list[Period]


@dataclass(frozen=True)
class Wording:
    text: str
    count: int


def compute_answer_rates(rows: Sequence[LogRow], time_zone: tzinfo) -> AnswerRates:
    """Return up to `MAX_PERIODS` consecutive periods. An abstention on a reviewed non-command is no miss."""
    rows = [row for row in rows if row.model_intent or (row.reason and row.intent != OUT_OF_SCOPE)]
    times = [row.recording_time.astimezone(time_zone) for row in rows]
    if not times:
        return AnswerRates("day", [])
    unit: Literal["hour", "day"] = "hour" if max(times) - min(times) < PERIOD_LENGTHS["day"] else "day"
    length = PERIOD_LENGTHS[unit]
    last_end = max(times).replace(minute=0, second=0, microsecond=0)
    last_end = (last_end if unit == "hour" else last_end.replace(hour=0)) + length
    period_count = min(MAX_PERIODS, max(MIN_PERIODS, math.ceil((last_end - min(times)) / length)))
    periods = [Period(last_end + index * length) for index in range(-period_count, 0)]
    for row, time in zip(rows, times, strict=True):
        if (index := (time - periods[0].start) // length) < 0:
            continue
        if not row.model_intent:
            periods[index].abstained += 1
        elif row.label_source is LabelSource.CORRECTED:
            periods[index].wrong += 1
        else:
            periods[index].answered += 1
    return AnswerRates(unit, periods)


def find_missing_wordings(rows: Sequence[LogRow], parser: SentenceParser) -> list[Wording]:
    """Return the commonest wordings that match no sentence, leaving out what a person marked as not a command."""
    counts: Counter[str] = Counter()
    written_forms: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in rows if parser.automaton else ():
        if row.intent != OUT_OF_SCOPE and row.label_source is not LabelSource.MODEL:
            text = row.text if row.is_reviewed else row.transcript
            counts[key := to_search_key(text)] += 1
            written_forms[key][text] += 1
    wordings = (Wording(written_forms[key].most_common(1)[0][0], count) for key, count in counts.most_common() if key)
    return list(islice((wording for wording in wordings if not parser.parse_text(wording.text)), MAX_WORDINGS))


def to_search_key(text: str) -> str:
    """Return `text` without case, and without the punctuation around its words."""
    return " ".join(filter(None, (word.strip('.,;:!?¿¡"') for word in text.casefold().split())))
