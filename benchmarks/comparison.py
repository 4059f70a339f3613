"""Timing several systems on the same files in round-robin order, each in a process pinned to one core."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack

import pandas as pd

from benchmarks import systems
from slu.runtime.grammar.command import Command

LabeledWavs = Sequence[tuple[bytes, Command | None]]  # A non-command has the label None.

WARM_UP_CLIP_COUNT = 5
CLIPS_PER_ROUND = 20  # Rounds are short, so that all systems run under the same machine load.


def compare_systems(
    factories: Mapping[str, systems.SystemFactory],
    conditions: Mapping[str, LabeledWavs],
    batched_conditions: Collection[str] = (),
) -> pd.DataFrame:
    """Return a row for each system and clip. `right` and `answered` are 0 or 100, so their means are percentages.

    A system gets one clip in each call or, in `batched_conditions`, a whole round.
    """
    records = []
    with ExitStack() as stack:
        workers = {name: stack.enter_context(systems.create_worker(factory)) for name, factory in factories.items()}
        warm_up_clips = next(iter(conditions.values()))[:WARM_UP_CLIP_COUNT]
        for worker in workers.values():
            worker.submit(systems.time_batches, [[wav] for wav, _ in warm_up_clips]).result()
        for condition, clips in conditions.items():
            for start in range(0, len(clips), CLIPS_PER_ROUND):
                wavs, expected_commands = zip(*clips[start : start + CLIPS_PER_ROUND], strict=True)
                batches = [wavs] if condition in batched_conditions else [[wav] for wav in wavs]
                for name, worker in workers.items():
                    results = worker.submit(systems.time_batches, batches).result()
                    records += [
                        (name, condition, 1000 * seconds, 100 * (predicted == expected), 100 * is_answered)
                        for (seconds, predicted, is_answered), expected in zip(results, expected_commands, strict=True)
                    ]
        megabytes = {name: worker.submit(systems.get_resident_megabytes).result() for name, worker in workers.items()}
    rows = pd.DataFrame(records, columns=["system", "condition", "ms", "right", "answered"])
    return rows.assign(megabytes=rows["system"].map(megabytes))
