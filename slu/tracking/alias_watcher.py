"""Loading a model by URI, and keeping a long-running command at the version that an alias names."""

import time
from threading import Thread

from slu.reporting.version import Version
from slu.runtime.artifact.files import StoredModel
from slu.runtime.errors import DamagedModelError
from slu.serving.console import print_status
from slu.serving.handle import ModelHandle
from slu.tracking import registry, store
from slu.tracking.load_errors import report_load_errors

POLL_SECONDS, RETRY_SECONDS = 2.0, 10.0


class AliasWatcher:
    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._version: Version | None = None

    def load_model(self) -> tuple[StoredModel, str | None]:
        with store.open_store():
            model, self._version = registry.read_model(self._uri)
        return model, self._version.uri if self._version else None

    def start_polling(self, handle: ModelHandle) -> None:
        """Update `handle` from a background thread, unless the URI names a fixed version or none."""
        if self._version and not self._uri.rstrip("/").endswith(f"/{self._version.number}"):
            print_status(f"following {self._uri}, now {self._version}")
            Thread(target=self._poll_registry, args=(handle,), daemon=True).start()

    def _poll_registry(self, handle: ModelHandle) -> None:
        has_failed = False
        while True:
            time.sleep(RETRY_SECONDS if has_failed else POLL_SECONDS)
            try:
                self._update_handle(handle)
                has_failed = False
            except Exception as error:  # Whatever the store or a damaged model raises, the loaded model still works.
                if not has_failed:
                    print_status(f"keeping {self._version}: {error}")
                has_failed = True

    def _update_handle(self, handle: ModelHandle) -> None:
        store.check_servers()
        version = registry.resolve_version(self._uri)
        if version and version != self._version:
            with report_load_errors(version.uri, DamagedModelError):
                handle.set_model(registry.read_model(version.uri)[0], version.uri)
            self._version = version
            print_status(f"switched to {version}")
