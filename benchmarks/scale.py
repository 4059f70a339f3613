"""Time and peak memory of `train_film` on generated data sets of 2.5 s clips, from raw files to registered model.

    python -m benchmarks.scale WORK_DIRECTORY [CLIP_COUNT ...]

30,000 clips need 20 GB of disk. The speech is synthetic, so the accuracy that the runs print is meaningless.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.generated import write_esc50, write_fluent_speech_commands
from benchmarks.workspace import create_parser, run_entry_point, use_store
from slu.settings import CommonSettings


def main() -> None:
    parser = create_parser("work_directory")
    parser.add_argument("clip_counts", type=int, nargs="*", default=[300, 30_000])
    arguments = parser.parse_args()
    use_store(arguments.work_directory)
    cache_directory, usage_by_clip_count = CommonSettings().cache_dir, {}
    for clip_count in arguments.clip_counts:
        with TemporaryDirectory(dir=arguments.work_directory) as directory:
            parameters = {
                "data": write_fluent_speech_commands(Path(directory), clip_count, cache_directory),
                "noise": write_esc50(Path(directory)),
            }
            usage_by_clip_count[clip_count] = run_entry_point("train_film", parameters)
    for clip_count, usage in usage_by_clip_count.items():
        print(f"{clip_count} clips: {usage.seconds / 60:.1f} minutes, {usage.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
