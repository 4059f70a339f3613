"""Keeping the models of a service up to date with a home, from a background thread."""

import time
from collections.abc import Sequence
from threading import Event, Thread

from ...runtime.errors import UserError
from ...runtime.types import Seconds
from ..console import print_status
from ..handle import ModelHandle
from ..model_selection import get_language, get_name
from ..wyoming_arguments import TOKEN_VARIABLE
from .client import Client, Credentials, RefusedTokenError, open_client
from .home import Home, fetch_home
from .lists import build_lists
from .saved_home import get_home_path, load_home, save_home

# Exposing an entity updates its registry entry. An entity without one sends no event, nor does disabling an automation.
EVENT_TYPES = (
    "entity_registry_updated",
    "device_registry_updated",
    "area_registry_updated",
    "floor_registry_updated",
    "automation_reloaded",
)
POLL_INTERVAL: Seconds = 60.0
STARTUP_POLL_INTERVAL: Seconds = 1.0
DEBOUNCE_DELAY: Seconds = 0.05  # without an event
MAX_DEBOUNCE_DELAY: Seconds = 2.0
MIN_RECONNECT_DELAY: Seconds = 0.5
MAX_RECONNECT_DELAY: Seconds = 10.0
# Home Assistant can ban an address after a number of failed logins, however far apart they are, so retries are few.
REFUSED_TOKEN_DELAYS: tuple[Seconds, ...] = (30.0, 600.0)


class HomeWatcher:
    def __init__(self, url: str, handles: Sequence[ModelHandle]) -> None:
        """Raise `UserError` if `url` is invalid, or the environment has no token."""
        self._credentials, self._handles = Credentials.from_environment(url), handles
        self._path = get_home_path(self._credentials.uri)
        self._home: Home | None = None
        self._last_problem: str | None = None
        self._reconnect_delay, self._refusal_count = MIN_RECONNECT_DELAY, 0
        self._stop_event = Event()
        self._printed_notices: set[str] = set()

    def start(self) -> Thread:
        """Apply the saved names, and start following the home."""
        if home := load_home(self._path):
            self._apply_home(home, str(self._path))
        thread = Thread(target=self._run, name="home-assistant", daemon=True)
        thread.start()
        return thread

    def stop(self) -> None:
        """End the thread, once its connection closes or has an event."""
        self._stop_event.set()

    def _run(self) -> None:
        while not self._stop_event.is_set():
            try:
                with open_client(self._credentials) as client:
                    self._refusal_count = 0
                    self._follow_home(client)
            except RefusedTokenError:
                self._handle_refusal()
            except Exception as error:  # Whatever the server sends, the thread must continue, and print no traceback.
                cause = self._credentials.redact_token(f"{type(error).__name__}: {error}")[:300]
                self._report_problem(
                    "connection", f"cannot read Home Assistant at {self._credentials.uri} ({cause}); retrying"
                )
                self._stop_event.wait(self._reconnect_delay)
                self._reconnect_delay = min(2 * self._reconnect_delay, MAX_RECONNECT_DELAY)

    def _handle_refusal(self) -> None:
        self._report_problem(
            "token",
            f"Home Assistant refused the token in {TOKEN_VARIABLE}. Put a new long-lived access token there, and "
            f"restart this service. It tries only {len(REFUSED_TOKEN_DELAYS)} more times, to avoid an IP ban",
        )
        if self._refusal_count == len(REFUSED_TOKEN_DELAYS):
            self.stop()
        else:
            self._stop_event.wait(REFUSED_TOKEN_DELAYS[self._refusal_count])
            self._refusal_count += 1

    def _follow_home(self, client: Client) -> None:
        for event_type in EVENT_TYPES:
            client.call_if_authorized("subscribe_events", event_type=event_type)
        while not self._stop_event.is_set():
            # While Home Assistant starts or stops, some of its entities and triggers are missing.
            if client.call("get_config")["state"] != "RUNNING":
                self._stop_event.wait(STARTUP_POLL_INTERVAL)
                continue
            self._update_home(fetch_home(client))
            if client.wait_for_event(POLL_INTERVAL):
                deadline = time.monotonic() + MAX_DEBOUNCE_DELAY
                while time.monotonic() < deadline and client.wait_for_event(DEBOUNCE_DELAY):
                    pass

    def _update_home(self, home: Home) -> None:
        if self._last_problem:
            print_status("connected to Home Assistant")
        self._last_problem, self._reconnect_delay = None, MIN_RECONNECT_DELAY
        if home == self._home:
            return
        if home.triggers is None:
            self._print_notice("sentence triggers, and entities without a unique ID, need an administrator's token")
        self._apply_home(home, "Home Assistant")
        try:
            save_home(home, self._path)
        except OSError as error:
            self._print_notice(f"cannot save the names in {self._path.parent} for the next start: {error.strerror}")

    def _apply_home(self, home: Home, source: str) -> None:
        self._home = home
        for handle in self._handles:
            lists, notices = build_lists(home, get_language(handle))
            for notice in notices:
                self._print_notice(notice)
            try:
                handle.set_home_lists(lists)
            except UserError as error:
                print_status(f"{get_name(handle)} keeps its previous names and triggers: {error}")
        counts = {f"{key}s": len(names) for key, names in home.lists.items()} | {"triggers": len(home.triggers or ())}
        print_status(f"loaded from {source}: {', '.join(f'{key}={count}' for key, count in counts.items())}")

    def _print_notice(self, notice: str) -> None:
        if notice not in self._printed_notices:
            self._printed_notices.add(notice)
            print_status(notice)

    def _report_problem(self, kind: str, message: str) -> None:
        """Print `message`, unless the previous attempt failed with the same `kind` of problem."""
        if kind != self._last_problem:
            print_status(f"{message}. {'The last names stay in use' if self._home else 'No names are loaded yet'}.")
        self._last_problem = kind
