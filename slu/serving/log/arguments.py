"""The options of the log. This module imports nothing that `--help` would wait for."""

import argparse
import math
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from ...runtime.errors import UserError
from .limits import DEFAULT_MAX_MEGABYTES

if TYPE_CHECKING:
    from .recorder import Recorder


def add_log_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--log-dir", metavar="DIRECTORY", help="keep each utterance's audio and answer there (default: keep nothing)"
    )
    parser.add_argument(
        "--log-max-mb",
        type=float,
        metavar="MB",
        help=f"evict the oldest unreviewed utterances at this size (default: as last set, or {DEFAULT_MAX_MEGABYTES})",
    )


def open_recorder(arguments: argparse.Namespace) -> "AbstractContextManager[Recorder | None]":
    if not arguments.log_dir:  # An empty value, as from an unset variable, must not mean the working directory.
        if arguments.log_max_mb is not None:
            raise UserError("--log-max-mb needs --log-dir")
        return nullcontext()
    if arguments.log_max_mb is not None and not 0 < arguments.log_max_mb < math.inf:
        raise UserError(f"--log-max-mb must be a positive number, not {arguments.log_max_mb:g}")
    from .recorder import Recorder
    from .store import UtteranceLog

    return Recorder(UtteranceLog(Path(arguments.log_dir).expanduser(), arguments.log_max_mb))
