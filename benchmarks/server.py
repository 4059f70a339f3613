"""An MLflow server on loopback, for benchmarks and tests."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

POLL_INTERVAL_SECONDS = 0.25
MAX_POLL_COUNT = 400


@contextmanager
def run_server(
    command: Sequence[str], work_directory: Path, environment: Mapping[str, str]
) -> Iterator[tuple[str, int]]:
    """Start `command` on a free port, and yield its address and process ID once it passes its health check."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        _, port = probe.getsockname()
    address, command = f"http://127.0.0.1:{port}", [*command, "--host", "127.0.0.1", "--port", str(port)]
    log_file = work_directory / "server.log"
    with log_file.open("w") as log:
        process = subprocess.Popen(
            command, cwd=work_directory, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        if not _wait_until_healthy(address):
            raise TimeoutError(f"the server at {address} failed its health check. Its log:\n{log_file.read_text()}")
        yield address, process.pid
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _wait_until_healthy(address: str) -> bool:
    """Return whether the server at `address` passes its health check within `MAX_POLL_COUNT` attempts."""
    for _ in range(MAX_POLL_COUNT):
        time.sleep(POLL_INTERVAL_SECONDS)
        with suppress(requests.ConnectionError):
            if requests.get(f"{address}/health", timeout=30).ok:
                return True
    return False
