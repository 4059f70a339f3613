"""`slu wyoming --home-assistant`, against a mock of Home Assistant on loopback."""

import logging
import stat
import time
from http import HTTPStatus
from queue import Queue
from types import SimpleNamespace

import pytest

from slu.runtime.errors import UserError
from slu.runtime.grammar.triggers import TRIGGERS_KEY
from slu.serving.home_assistant import watcher
from slu.serving.home_assistant.client import Credentials, open_client
from slu.serving.home_assistant.home import Name, fetch_home
from slu.serving.wyoming_arguments import TOKEN_VARIABLE
from tests.mock_home_assistant import TOKEN, MockHomeAssistant

TIMEOUT_SECONDS = 30


class RecordingHandle:
    """Queues the lists that a `ModelHandle` would get."""

    predictor = SimpleNamespace(card=SimpleNamespace(provenance=SimpleNamespace(name="home", language="en")))

    def __init__(self):
        self.updates = Queue()
        self.set_home_lists = self.updates.put

    def wait_for_lists(self):
        return self.updates.get(timeout=TIMEOUT_SECONDS)

    def wait_for_names(self):
        return [value["out"] for value in self.wait_for_lists()["name"]]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A mock with one light, not yet started."""
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    for name in ("MIN_RECONNECT_DELAY", "MAX_RECONNECT_DELAY", "STARTUP_POLL_INTERVAL"):
        monkeypatch.setattr(watcher, name, 0.01)
    server = MockHomeAssistant()
    server.set_entity("light.desk", "Desk Lamp")
    yield server
    server.close()


@pytest.fixture
def start_watcher(server):
    """A function that starts a watcher of `server`, and returns its handle and its thread."""
    running = []

    def start():
        handle = RecordingHandle()
        home_watcher = watcher.HomeWatcher(server.url, [handle])
        running.append((home_watcher, thread := home_watcher.start()))
        return handle, thread

    yield start
    for home_watcher, _ in running:
        home_watcher.stop()
    server.stop()
    for _, thread in running:
        thread.join(TIMEOUT_SECONDS)


def fetch_from(server):
    server.start()
    with open_client(Credentials.from_environment(server.url)) as client:
        return fetch_home(client)


@pytest.mark.parametrize(
    ("url", "expected_uri"),
    [
        ("http://home.test:8123/", "ws://home.test:8123/api/websocket"),
        ("https://home.test/prefix", "wss://home.test/prefix/api/websocket"),
        ("ws://[::1]:8123/api/websocket", "ws://[::1]:8123/api/websocket"),
    ],
)
def test_url_is_converted_to_websocket_uri(server, url, expected_uri):
    credentials = Credentials.from_environment(url)
    assert credentials.uri == expected_uri
    assert TOKEN not in repr(credentials)


@pytest.mark.parametrize(
    "url",
    ["", "home.test:8123", TOKEN, "http://home.test:x", f"http://me:{TOKEN}@home.test", f"http://home.test?t={TOKEN}"],
)
def test_invalid_url_is_refused_without_quoting_it(server, url):
    with pytest.raises(UserError, match="must be a URL") as error:
        Credentials.from_environment(url)
    assert TOKEN not in str(error.value)


def test_missing_token_is_refused(server, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, " ")
    with pytest.raises(UserError, match=TOKEN_VARIABLE):
        Credentials.from_environment(server.url)


def test_names_are_those_of_default_agent(server):
    server.devices = [
        {"id": "strip", "name": "TS011F", "name_by_user": "Power Strip", "next_name_part": "area"},
        {"id": "outlet", "name": "Outlet 1", "name_by_user": None, "next_name_part": "parent_device"}
        | {"parent_device_id": "strip"},
    ]
    server.set_entity("light.desk", "Desk Lamp", aliases=[None, " reading light ", "", "🎄"])
    server.set_entity("light.hidden", "Hidden", is_exposed=False)
    server.set_entity("light.alias_only", "WLED 4F2A", aliases=["stairs"])
    server.set_entity("switch.child", "Relay", device_id="outlet", next_name_part="device")
    server.set_entity("switch.own_area", "Night Light", device_id="strip", next_name_part="area")
    server.set_entity("switch.main", "", device_id="strip", next_name_part="device")
    server.set_entity("cover.old_gate", None, is_registered=False, attributes={"device_class": "gate"})
    server.areas = [{"name": "Kitchen", "aliases": ["galley"]}]
    server.floors = [{"name": "Ground Floor", "aliases": ["downstairs"]}]
    lists = fetch_from(server).lists
    assert {name.text: name.context for name in lists["name"]} == {
        **{text: {"domain": "light"} for text in ["Desk Lamp", "reading light", "stairs"]},
        **{text: {"domain": "switch"} for text in ["Power Strip Outlet 1 Relay", "Night Light", "Power Strip"]},
        "old gate": {"domain": "cover", "device_class": "gate"},
    }
    assert lists["area"] == [Name("Kitchen", "Kitchen", {}), Name("galley", "galley", {})]
    assert lists["floor"] == [Name("Ground Floor", "Ground Floor", {}), Name("downstairs", "Ground Floor", {})]


def test_entry_without_name_parts_uses_state_name(server):
    server.set_entity("light.desk", "Desk Lamp", original_name="Lamp", aliases=["reading light"])
    del server.entries["light.desk"]["next_name_part"]
    assert [name.text for name in fetch_from(server).lists["name"]] == ["Desk Lamp", "reading light"]


def test_home_of_5000_entities_is_read_whole(server):
    for index in range(5000):
        server.set_entity(f"light.l{index}", f"Lamp {index}", attributes={"effect_list": ["rainbow"] * 30})
    assert len(fetch_from(server).lists["name"]) == 5001


def test_token_without_admin_rights_gets_exposed_names(server, start_watcher, capsys):
    server.is_admin = False
    server.set_entity("light.hidden", "Hidden", is_exposed=False)
    server.start()
    assert start_watcher()[0].wait_for_names() == ["Desk Lamp"]
    assert "need an administrator's token" in capsys.readouterr().err


def test_burst_of_events_causes_one_update(server, start_watcher, monkeypatch):
    monkeypatch.setattr(watcher, "DEBOUNCE_DELAY", 0.5)
    server.start()
    handle, _ = start_watcher()
    assert handle.wait_for_names() == ["Desk Lamp"]
    for index in range(50):
        server.set_entity("light.desk", f"Lamp {index}")
        server.fire_event("entity_registry_updated")
    assert handle.wait_for_names() == ["Lamp 49"]
    assert server.command_types.count("get_states") == 2


def test_event_during_fetch_causes_another_fetch(server, start_watcher):
    def rename_light(_, message):
        if message["type"] == "conversation/sentences/list":
            server.intercept_command = None
            server.set_entity("light.desk", "Reading Lamp")
            server.fire_event("entity_registry_updated")

    server.intercept_command = rename_light
    server.start()
    handle, _ = start_watcher()
    assert [handle.wait_for_names(), handle.wait_for_names()] == [["Desk Lamp"], ["Reading Lamp"]]


def test_poll_finds_change_without_event_and_skips_unusable_triggers(server, start_watcher, monkeypatch, capsys):
    monkeypatch.setattr(watcher, "POLL_INTERVAL", 0.01)
    server.start()
    handle, _ = start_watcher()
    handle.wait_for_lists()
    server.triggers = ["party time", "{anything}", "<rule>", "(a|b|c) " * 20]
    assert handle.wait_for_lists()[TRIGGERS_KEY] == ["party time"]
    assert capsys.readouterr().err.count("skipped the sentence trigger") == 3


def test_names_are_kept_while_home_assistant_restarts(server, start_watcher, capsys):
    handle, _ = start_watcher()
    wait_until(lambda: "cannot read Home Assistant" in capsys.readouterr().err)
    server.start()
    assert handle.wait_for_names() == ["Desk Lamp"]
    server.stop()
    server.states, server.core_state, server.command_types = {}, "STARTING", []
    server.start()
    wait_until(lambda: server.command_types.count("get_config") > 2)
    server.set_entity("light.desk", "Reading Lamp")
    server.core_state = "RUNNING"
    assert handle.wait_for_names() == ["Reading Lamp"]


def test_saved_names_are_private_and_load_while_home_assistant_is_down(server, start_watcher, tmp_path):
    server.start()
    start_watcher()
    wait_until(lambda: list(tmp_path.glob("slu/home-*.json")))
    server.stop()
    (path,) = tmp_path.glob("slu/*")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert TOKEN not in path.read_text()
    assert start_watcher()[0].wait_for_names() == ["Desk Lamp"]
    path.write_text('{"lists": 1')
    assert start_watcher()[0].updates.empty()


def test_refused_token_is_reported_once_and_tried_three_times(server, start_watcher, monkeypatch, capsys):
    monkeypatch.setattr(watcher, "REFUSED_TOKEN_DELAYS", [0.01] * len(watcher.REFUSED_TOKEN_DELAYS))
    server.token = "another"
    server.start()
    start_watcher()[1].join(TIMEOUT_SECONDS)
    output = capsys.readouterr().err
    assert (len(server.received_tokens), output.count("refused the token"), TOKEN in output) == (3, 1, False)


def test_token_reaches_no_log_or_message(server, start_watcher, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    server.intercept_command = lambda websocket, _: websocket.close(1008, f"closing {TOKEN}")
    server.start()
    start_watcher()
    wait_until(lambda: len(server.received_tokens) > 1)
    output = capsys.readouterr().err
    assert "closing <token>" in output
    assert TOKEN not in output
    assert {record.name for record in caplog.records} == {"websockets.server"}


def test_token_reaches_neither_proxy_nor_redirect_target(server, start_watcher, monkeypatch):
    other_server, request_paths, other_paths = MockHomeAssistant(), [], []

    def redirect_request(connection, request):
        request_paths.append(request.path)
        response = connection.respond(HTTPStatus.FOUND, "")
        response.headers["Location"] = other_server.url.replace("http", "ws")
        return response

    server.process_request, other_server.process_request = (
        redirect_request,
        lambda _, request: other_paths.append(request),
    )
    for name in ("http_proxy", "https_proxy", "ws_proxy"):
        monkeypatch.setenv(name, other_server.url)
    monkeypatch.setenv("no_proxy", "")
    server.start()
    other_server.start()
    start_watcher()
    wait_until(lambda: len(request_paths) > 1)
    other_server.close()
    assert (request_paths[0], other_paths) == ("/api/websocket", [])
