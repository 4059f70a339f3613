"""`--context FILE`: reading a context, and reading it again when the file changes."""

import time
from collections.abc import Sequence
from pathlib import Path
from threading import Thread

from ..runtime.context import MAX_CONTEXT_CHARACTERS, parse_context
from ..runtime.errors import UserError
from ..runtime.types import Seconds
from .console import print_status
from .handle import ModelHandle

POLL_INTERVAL: Seconds = 0.1


class ContextFile:
    def __init__(self, path: Path, handles: Sequence[ModelHandle]) -> None:
        """Apply the context in `path` to `handles`. Raise `UserError` if it is invalid."""
        self._path, self._handles = path, handles
        self._version = self._get_version()
        self._apply_content()

    def start_polling(self) -> None:
        if self._path.is_file():  # A pipe can be read only once.
            Thread(target=self._poll_file, daemon=True).start()

    def _poll_file(self) -> None:
        """A file that is invalid for one interval is probably half written, so only the second failure is reported."""
        failure_count = 0
        while True:
            time.sleep(POLL_INTERVAL)
            if (version := self._get_version()) != self._version:
                self._version, failure_count = version, 0
            elif failure_count != 1:
                continue
            try:
                self._apply_content()
            except UserError as error:
                if (failure_count := failure_count + 1) > 1:
                    print_status(f"keeping the previous context: {error}")
            else:
                failure_count = 0
                print_status(f"applied the context in {self._path}")

    def _get_version(self) -> tuple[int, ...] | None:
        try:
            stat = self._path.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns

    def _apply_content(self) -> None:
        try:
            with self._path.open("rb") as stream:
                context = parse_context(stream.read(MAX_CONTEXT_CHARACTERS + 1))
            for handle in self._handles:  # All of the models must accept it before any applies it.
                handle.validate_context(context)
        except (OSError, UserError) as error:
            raise UserError(f"--context {self._path}: {getattr(error, 'strerror', error)}") from error
        for handle in self._handles:
            handle.set_context(context)
