"""Status messages and exit codes of the command-line programs."""

import io
import os
import signal
import sys
from collections.abc import Callable
from typing import cast

from ..runtime.errors import UserError


def print_status(message: str) -> None:
    """Write `message` to standard error, above any level meter or progress bar."""
    from tqdm import tqdm  # Imported late, so that `run_program` can report it missing on a device.

    tqdm.write(f"slu: {message}", sys.stderr)


def get_standard_input() -> io.BufferedReader:
    if sys.stdin is None:
        raise UserError("standard input is closed, so there is no audio to read from -")
    return cast(io.BufferedReader, sys.stdin.buffer)


def require_standard_output() -> None:
    if sys.stdout is None:
        raise UserError("standard output is closed, so the answers would be lost")


def run_program(main: Callable[[], int]) -> int:
    """Return the exit status of `main`, with UTF-8 output and a message in place of a user error's traceback."""
    if sys.stderr is None:  # It is closed, and `print` would send messages to standard output instead.
        sys.stderr = io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8", "replace")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return main()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (UserError, OSError) as error:
        print(f"slu: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("slu: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
